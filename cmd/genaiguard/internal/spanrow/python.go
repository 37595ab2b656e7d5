package spanrow

import (
	"cmp"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

// pythonSpan is what Python's ConsoleSpanExporter prints. Phoenix and MLflow 2 export
// the same, but for where the status is.
type pythonSpan struct {
	Name, Kind         string
	Context            pythonContext
	ParentID           string
	StartTime, EndTime moment
	Status             struct{ StatusCode, Description string }
	StatusCode         string
	StatusMessage      string
	Attributes         object
	Events             []struct {
		Name       string
		Timestamp  moment
		Attributes object
	}
	Links []struct {
		Context    pythonContext
		Attributes object
	}
	Resource struct{ Attributes object }
}

type pythonContext struct{ TraceID, SpanID string }

func isPythonSpan(r *Row) bool { return r.Has("context", "start_time") && r.Get("context").IsObject() }

func appendPythonSpan(traces ptrace.Traces, r *Row) error {
	from, err := decode[pythonSpan](r)
	if err != nil {
		return err
	}
	var c copier
	c.copy(from.appendTo(traces, &c).Attributes(), from.Attributes.Result)
	return c.err
}

// appendTo leaves the span's attributes to the caller, as each format has its own way with them.
func (s *pythonSpan) appendTo(traces ptrace.Traces, c *copier) ptrace.Span {
	resource, _, span := appendSpan(traces, s.Name)
	c.copy(resource, s.Resource.Attributes.Result)
	setIDs(span, s.Context.TraceID, s.Context.SpanID, s.ParentID)
	setTimes(span, s.StartTime, s.EndTime)
	span.SetKind(KindNamed(s.Kind))
	SetStatus(span, cmp.Or(s.Status.StatusCode, s.StatusCode), cmp.Or(s.Status.Description, s.StatusMessage))
	for _, e := range s.Events {
		c.copy(appendEvent(span, e.Name, e.Timestamp).Attributes(), e.Attributes.Result)
	}
	for _, l := range s.Links {
		c.copy(appendLink(span, l.Context.TraceID, l.Context.SpanID).Attributes(), l.Attributes.Result)
	}
	return span
}
