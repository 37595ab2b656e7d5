package spanrow

import (
	"cmp"
	"encoding/base64"

	"github.com/tidwall/gjson"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// goSpan is what Go's stdouttrace prints.
type goSpan struct {
	Name                 string
	SpanContext, Parent  goContext
	SpanKind             ptrace.SpanKind
	StartTime, EndTime   moment
	Status               struct{ Code, Description string }
	Attributes, Resource value
	Events               []struct {
		Name                  string
		Time                  moment
		Attributes            value
		DroppedAttributeCount uint32
	}
	Links []struct {
		SpanContext           goContext
		Attributes            value
		DroppedAttributeCount uint32
	}
	DroppedAttributes, DroppedEvents, DroppedLinks uint32
	InstrumentationScope, InstrumentationLibrary   goScope
}

type goContext struct {
	TraceID, SpanID, TraceState string
	Remote                      bool
}

type goScope struct{ Name, Version string }

// remoteParentFlags says in OTLP that the parent is known to be remote.
const remoteParentFlags = 0x300

func isGoSpan(r *Row) bool { return r.Has("SpanContext", "Parent") }

func appendGoSpan(traces ptrace.Traces, r *Row) error {
	from, err := decode[goSpan](r)
	if err != nil {
		return err
	}
	var c copier
	resource, scope, span := appendSpan(traces, from.Name)
	c.copyGo(resource, from.Resource.Result, 0)
	named := cmp.Or(from.InstrumentationScope, from.InstrumentationLibrary)
	scope.SetName(named.Name)
	scope.SetVersion(named.Version)
	c.copyGo(span.Attributes(), from.Attributes.Result, 0)
	setIDs(span, from.SpanContext.TraceID, from.SpanContext.SpanID, from.Parent.SpanID)
	setTimes(span, from.StartTime, from.EndTime)
	span.SetKind(from.SpanKind)
	span.TraceState().FromRaw(from.SpanContext.TraceState)
	SetStatus(span, from.Status.Code, from.Status.Description)
	if from.Parent.Remote {
		span.SetFlags(remoteParentFlags)
	}
	span.SetDroppedAttributesCount(from.DroppedAttributes)
	span.SetDroppedEventsCount(from.DroppedEvents)
	span.SetDroppedLinksCount(from.DroppedLinks)
	for _, e := range from.Events {
		event := appendEvent(span, e.Name, e.Time)
		event.SetDroppedAttributesCount(e.DroppedAttributeCount)
		c.copyGo(event.Attributes(), e.Attributes.Result, 0)
	}
	for _, l := range from.Links {
		link := appendLink(span, l.SpanContext.TraceID, l.SpanContext.SpanID)
		link.SetDroppedAttributesCount(l.DroppedAttributeCount)
		c.copyGo(link.Attributes(), l.Attributes.Result, 0)
	}
	return c.err
}

// copyGo takes the typed pairs that OpenTelemetry Go prints up to 1.47, and the plain objects of later versions.
func (c *copier) copyGo(to pcommon.Map, from gjson.Result, depth int) {
	if from.IsObject() {
		c.copy(to, from)
		return
	}
	for _, pair := range entries(from) {
		if key, typed := pair.Get("Key"), pair.Get("Value"); key.Exists() && typed.Exists() {
			c.setTyped(c.slot(to, key.String()), typed, depth)
		} else {
			c.copy(to, pair)
		}
	}
}

func (c *copier) setTyped(to pcommon.Value, typed gjson.Result, depth int) {
	from := typed.Get("Value")
	c.set(to, from, depth)
	if depth >= maxValueDepth {
		return
	}
	switch typed.Get("Type").Str {
	case "FLOAT64":
		to.SetDouble(from.Float())
	case "FLOAT64SLICE":
		list := to.SetEmptySlice()
		for _, element := range entries(from) {
			list.AppendEmpty().SetDouble(element.Float())
		}
	case "BYTESLICE":
		if data, err := base64.StdEncoding.DecodeString(from.Str); err == nil {
			to.SetEmptyBytes().FromRaw(data)
		}
	case "SLICE":
		list := to.SetEmptySlice()
		for _, element := range entries(from) {
			c.setTyped(list.AppendEmpty(), element, depth+1)
		}
	case "MAP":
		c.copyGo(to.SetEmptyMap(), from, depth+1)
	}
}
