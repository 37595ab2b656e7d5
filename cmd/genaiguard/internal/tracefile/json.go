package tracefile

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/genaiguard/genaiguard/cmd/genaiguard/internal/spanrow"
)

var errJaegerResponse = errors.New(`the response lists "errors", so traces are missing from it`)

// jsonReader finds the documents in a series of JSON values, inside whatever arrays and envelopes.
type jsonReader struct {
	in    *jsonStream
	otlp  otlpDecoder
	part  *part
	known int // documents and envelopes recognised
	spans int
	// rereading is set while the first element of a list of spans is read a second time.
	rereading bool
}

func readJSON(in *jsonStream, keep Filter, p *part) error {
	s := jsonReader{in: in, part: p, otlp: otlpDecoder{in: in, keep: keep}}
	for in.PeekKind() != 0 {
		if err := s.value(); err != nil {
			return in.locate(err)
		}
		p.HasWholeRecord = true
	}
	_, err := in.ReadToken()
	switch {
	case !errors.Is(err, io.EOF):
		return in.locate(err)
	case in.InputOffset() == 0:
		return errEmpty
	}
	return nil
}

func (s *jsonReader) value() error {
	switch s.in.PeekKind() {
	case '[':
		return s.in.elements(s.value)
	case '{':
		return s.object()
	}
	return s.in.unexpected(errOtherValue)
}

// jsonObject is what is left of an object once the documents inside it have been passed on.
type jsonObject struct {
	start  position
	row    spanrow.Row
	jaeger []jaegerSpan
	// foreign is about an envelope's content that was not known. It counts only if nothing else is.
	foreign error
}

func (s *jsonReader) object() error {
	if err := s.in.enter(); err != nil {
		return err
	}
	o, knownBefore, spansBefore := jsonObject{start: s.in.here()}, s.known, s.spans
	if err := s.in.members(func(name []byte) error { return s.member(&o, name) }); err != nil {
		s.part.hasTraces = s.part.hasTraces || o.row.Has("traceId") || o.row.Has("context") || o.row.Has("SpanContext")
		return err
	}
	if o.row.Get("errors").Get("0.msg").Exists() {
		s.part.hasTraces = true
		return o.start.wrap(errJaegerResponse)
	}
	if s.known > knownBefore && o.row.Get("status").Str == "PARTIAL" {
		s.part.PartialTraces++
	}
	if s.spans > spansBefore {
		return nil // a Langfuse download has its observations again beside its trace
	}
	known, err := s.readRow(&o)
	switch {
	case known, s.known > knownBefore:
		return err
	case o.foreign != nil:
		return o.foreign
	}
	return o.start.wrap(describeObject(&o.row))
}

func (s *jsonReader) member(o *jsonObject, name []byte) error {
	folded, kind := fold(name), s.in.PeekKind()
	isEnvelope := slices.Contains([]string{"result", "trace", "traces", "data"}, folded)
	switch {
	case folded == "resourcespans", folded == "batches" && kind == '[':
		s.part.hasTraces = true
		traces, err := s.otlp.document()
		if err != nil {
			return err
		}
		return s.found(o.start, traces)
	case folded == "resourcelogs", folded == "resourcemetrics": // one file exporter can serve several pipelines
		s.known++
		s.part.OtherSignals++
		s.part.hasTraces = true // they may follow
		defer s.in.endDocument()
		return s.in.skip()
	case folded == "spans" && kind == '[':
		return s.spanList(o)
	case isEnvelope && kind == '[':
		s.known++ // even when empty
		return s.value()
	case isEnvelope && kind == '{':
		return s.enclosed(o)
	}
	key := string(name)
	value, err := s.in.ReadValue()
	if err == nil {
		o.row.Add(key, value)
	}
	return err
}

// enclosed lets the object be of no known format, as the spans may come beside it.
func (s *jsonReader) enclosed(o *jsonObject) error {
	depth := s.in.StackDepth()
	err := s.object()
	if _, isForeign := errors.AsType[*foreignError](err); isForeign && s.in.StackDepth() == depth {
		o.foreign = err
		return nil
	}
	return err
}

// spanList goes by the first span: Jaeger's wait for their processes, and any other is a row.
func (s *jsonReader) spanList(o *jsonObject) error {
	s.known++ // even when empty
	first := true
	return s.in.elements(func() error {
		switch {
		case o.jaeger != nil:
			return readJaegerSpan(s.in, &o.jaeger)
		case !first:
			return s.value()
		}
		first = false
		text, err := s.in.ReadValue()
		if err != nil {
			return err
		}
		again := newJSONStream(bytes.NewReader(text), s.in.startOf(text))
		if isJaegerSpan(text) {
			s.part.hasTraces = true
			err = readJaegerSpan(again, &o.jaeger)
		} else {
			err = s.valueOf(again)
		}
		if err != nil {
			return again.locate(err)
		}
		return nil
	})
}

// valueOf reads one value from another stream, as if it had come in this one.
func (s *jsonReader) valueOf(in *jsonStream) error {
	if s.rereading {
		return errOtherValue // each level of such nesting would read the text once more
	}
	inner := jsonReader{in: in, part: s.part, otlp: otlpDecoder{in: in}, rereading: true}
	err := inner.value()
	s.spans += inner.spans
	return err
}

// readRow passes on the spans that the object itself stands for.
func (s *jsonReader) readRow(o *jsonObject) (known bool, err error) {
	var traces ptrace.Traces
	switch {
	case o.jaeger != nil:
		known = true
		traces, err = jaegerToOTLP(o.jaeger, o.row.Get("processes").Raw)
	case isBareOTLPSpan(&o.row):
		known = true
		traces, err = decodeBareOTLPSpan(&o.row)
	default:
		traces, known, err = o.row.Traces()
	}
	if !known {
		return false, nil
	}
	s.part.hasTraces = true
	if err != nil {
		return true, o.start.wrap(err)
	}
	return true, s.found(o.start, traces)
}

func (s *jsonReader) found(start position, traces ptrace.Traces) error {
	s.known++
	s.spans += traces.SpanCount()
	if err := s.part.add(traces, s.in.endDocument()); err != nil {
		return start.wrap(err)
	}
	return nil
}
