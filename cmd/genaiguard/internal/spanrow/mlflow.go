package spanrow

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// mlflowSpan is what Span.to_dict gives in MLflow 3.
type mlflowSpan struct {
	TraceID, SpanID, ParentSpanID      string
	Name, Kind                         string
	StartTimeUnixNano, EndTimeUnixNano nanoseconds
	Status                             struct{ Code, Message string }
	Attributes                         object
	Events                             []struct {
		Name         string
		TimeUnixNano nanoseconds
		Attributes   object
	}
	Links []struct {
		TraceID, SpanID string
		Attributes      object
	}
}

func isMLflowSpan(r *Row) bool {
	attributes := r.Get("attributes")
	return r.Has("span_id", "start_time_unix_nano") && attributes.IsObject() ||
		isPythonSpan(r) && r.Has("status_code") && attributes.Get(`mlflow\.traceRequestId`).Exists() && !r.Has("span_kind")
}

func appendMLflowSpan(traces ptrace.Traces, r *Row) error {
	if isPythonSpan(r) {
		return appendMLflow2Span(traces, r)
	}
	from, err := decode[mlflowSpan](r)
	if err != nil {
		return err
	}
	var c copier
	_, _, span := appendSpan(traces, from.Name)
	c.copyMLflow(span.Attributes(), from.Attributes)
	setIDs(span, from.TraceID, from.SpanID, from.ParentSpanID)
	setTimes(span, from.StartTimeUnixNano, from.EndTimeUnixNano)
	span.SetKind(KindNamed(from.Kind))
	SetStatus(span, from.Status.Code, from.Status.Message)
	for _, e := range from.Events {
		c.copy(appendEvent(span, e.Name, e.TimeUnixNano).Attributes(), e.Attributes.Result)
	}
	for _, l := range from.Links {
		c.copy(appendLink(span, l.TraceID, l.SpanID).Attributes(), l.Attributes.Result)
	}
	return c.err
}

func appendMLflow2Span(traces ptrace.Traces, r *Row) error {
	from, err := decode[pythonSpan](r)
	if err != nil {
		return err
	}
	var c copier
	c.copyMLflow(from.appendTo(traces, &c).Attributes(), from.Attributes)
	return c.err
}

// copyMLflow undoes the JSON encoding that MLflow gives every value, but for its own keys, which its SDK sends encoded.
func (c *copier) copyMLflow(to pcommon.Map, from object) {
	for key, v := range entries(from.Result) {
		if !strings.HasPrefix(key, "mlflow.") && jsontext.Value(v.Str).IsValid() {
			v = gjson.Parse(v.Str)
		}
		setScalar(c.slot(to, key), v)
	}
}
