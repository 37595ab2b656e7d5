package tracefile

import "errors"

// ErrCut is wrapped by the error for a file that ends too soon. The documents before the cut have been passed on.
var ErrCut = errors.New("the file is cut short")

// Summary is what a file held besides its spans. It holds even with an error, up to that error.
type Summary struct {
	// OtherSignals counts documents of logs or metrics, and OtherLines the program's own lines among a console exporter's spans.
	OtherSignals, OtherLines int
	// PartialTraces counts the traces that Tempo says it gave only part of.
	PartialTraces int
	// HasWholeRecord says that a line, a top-level JSON value or a protobuf record was read to its end.
	HasWholeRecord bool

	hasTraces bool
}

func (s *Summary) merge(other Summary) {
	s.OtherSignals += other.OtherSignals
	s.OtherLines += other.OtherLines
	s.PartialTraces += other.PartialTraces
	s.HasWholeRecord = s.HasWholeRecord || other.HasWholeRecord
	s.hasTraces = s.hasTraces || other.hasTraces
}

// Foreign says what the file is, if the error of its reading shows that it is no trace file.
// It is false for a trace file that is damaged.
func (s Summary) Foreign(err error) (found string, isForeign bool) {
	foreign, isKnown := errors.AsType[*foreignError](err)
	switch {
	case s.hasTraces:
		return "", false
	case isKnown:
		return foreign.found, true
	case errors.Is(err, errBrokenJSON):
		return "it is not valid JSON, and shows no sign of spans", true
	case errors.Is(err, errBrokenProtobuf):
		return errOtherBinary.found, true
	}
	return "", false
}
