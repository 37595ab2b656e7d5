package tracefile

import (
	"errors"
	"io"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

var errJaegerResponse = errors.New(`the response lists "errors", so traces are missing from it`)

// jsonSplitter finds the documents in a series of JSON values, inside whatever arrays and envelopes.
type jsonSplitter struct {
	in      *jsonStream
	otlp    otlpRewriter
	emit    func(document) error
	known   int // documents and envelopes recognised
	skipped int
}

func splitJSON(r io.Reader, keep Filter, emit func(document) error) (skipped int, err error) {
	in := newJSONStream(r)
	s := jsonSplitter{in: in, otlp: otlpRewriter{in: in, keep: keep}, emit: emit}
	for in.PeekKind() != 0 {
		if err := s.value(); err != nil {
			return 0, in.locate(err)
		}
	}
	_, err = in.ReadToken()
	atEnd := errors.Is(err, io.EOF)
	switch {
	case atEnd && in.InputOffset() == 0:
		return 0, errEmpty
	case s.known == 0:
		return 0, in.locate(errUnknown)
	case !atEnd:
		return 0, in.locate(err)
	}
	return s.skipped, nil
}

func (s *jsonSplitter) value() error {
	switch s.in.PeekKind() {
	case '[':
		return s.in.elements(s.value)
	case '{':
		return s.object()
	}
	if err := s.in.unexpected(errUnknown); s.in.StackDepth() > 0 || s.known > 0 {
		return err
	}
	return errUnknown // text that only starts like a JSON number or word
}

func (s *jsonSplitter) object() error {
	if err := s.in.enter(); err != nil {
		return err
	}
	start, knownBefore := s.in.here(), s.known
	var jaeger jaegerTrace
	err := s.in.members(func(name []byte) error {
		switch kind := s.in.PeekKind(); fold(name) {
		case "resourcespans", "batches":
			return s.resourceSpans(start)
		case "result", "trace", "data": // Jaeger's API v3, Tempo's API v2, the Jaeger UI
			if kind == '[' {
				s.known++ // even when empty
			}
			if kind == '[' || kind == '{' {
				return s.value()
			}
		case "spans":
			return jaeger.readSpans(s.in)
		case "processes":
			return jaeger.readProcesses(s.in)
		case "errors":
			if kind == '[' {
				return s.in.elements(func() error { return s.in.unexpected(errJaegerResponse) })
			}
		case "resourcelogs", "resourcemetrics": // one file exporter can serve several pipelines
			s.known++
			s.skipped++
			defer s.in.endDocument()
		}
		return s.in.skip()
	})
	switch {
	case err != nil:
		return err
	case jaeger.spans != nil:
		return s.found(start, jaeger.toOTLP)
	case s.known == knownBefore:
		return start.wrap(errUnknown)
	}
	return nil
}

func (s *jsonSplitter) resourceSpans(start position) error {
	text, err := s.otlp.document()
	if err != nil {
		return err
	}
	return s.found(start, func() (ptrace.Traces, error) { return decodeOTLPJSON(text) })
}

func (s *jsonSplitter) found(start position, decode func() (ptrace.Traces, error)) error {
	s.known++
	s.in.endDocument()
	return s.emit(document{at: start, size: int(s.in.InputOffset() - start.offset), decode: decode})
}
