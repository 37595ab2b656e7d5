package tracefile

import (
	"errors"
	"io"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

var errJaegerResponse = errors.New(`the response lists "errors", so traces are missing from it`)

// jsonReader finds the documents in a series of JSON values, inside whatever arrays and envelopes.
type jsonReader struct {
	in    *jsonStream
	otlp  otlpTranscoder
	part  *part
	known int // documents and envelopes recognised
}

func readJSON(in *jsonStream, keep Filter, p *part) error {
	s := jsonReader{in: in, part: p, otlp: otlpTranscoder{
		in: in, attributes: nameFilter{keep: keep.Attribute}, events: nameFilter{keep: keep.Event},
	}}
	for in.PeekKind() != 0 {
		if err := s.value(); err != nil {
			return in.locate(err)
		}
	}
	_, err := in.ReadToken()
	atEnd := errors.Is(err, io.EOF)
	switch {
	case atEnd && in.InputOffset() == 0:
		return errEmpty
	case s.known == 0:
		return in.locate(errUnknown)
	case !atEnd:
		return in.locate(err)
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
	if err := s.in.unexpected(errUnknown); s.in.StackDepth() > 0 || s.known > 0 {
		return err
	}
	return errUnknown // text that only starts like a JSON number or word
}

func (s *jsonReader) object() error {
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
			s.part.skipped++
			defer s.in.endDocument()
		}
		return s.in.skip()
	})
	switch {
	case err != nil:
		return err
	case jaeger.spans != nil:
		traces, err := jaeger.toOTLP()
		if err != nil {
			return start.wrap(err)
		}
		return s.found(start, traces)
	case s.known == knownBefore:
		return start.wrap(errUnknown)
	}
	return nil
}

func (s *jsonReader) resourceSpans(start position) error {
	traces, err := s.otlp.document()
	if err != nil {
		return err
	}
	return s.found(start, traces)
}

func (s *jsonReader) found(start position, traces ptrace.Traces) error {
	s.known++
	if err := s.part.add(traces, s.in.endDocument()); err != nil {
		return start.wrap(err)
	}
	return nil
}
