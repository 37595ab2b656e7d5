// Package pdataspan carries spans from the Collector's data model to the
// guard's, and the guard's edits back.
package pdataspan

import (
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/internal/spanfacts"
)

// parentIsRemote is OTLP's SPAN_FLAGS_CONTEXT_IS_REMOTE_MASK.
const parentIsRemote = 0x200

// Converter reuses its buffers from span to span. The zero value is ready. It
// is not safe for concurrent use.
type Converter struct {
	attributes []attribute.KeyValue
	events     []sdktrace.Event
}

// Span returns s with only the attributes and events that the guard reads. The
// result is valid until the next call on c.
func (c *Converter) Span(s ptrace.Span, scope string) genaiguard.Span {
	c.collect(s.Attributes(), spanfacts.Reads)
	c.events = c.events[:0]
	for _, event := range s.Events().All() {
		if spanfacts.ReadsEvent(event.Name()) {
			c.events = append(c.events, sdktrace.Event{
				Name:                  event.Name(),
				Time:                  event.Timestamp().AsTime(),
				Attributes:            keyValuesOf(event.Attributes()),
				DroppedAttributeCount: int(event.DroppedAttributesCount()),
			})
		}
	}
	return genaiguard.Span{
		TraceID:      trace.TraceID(s.TraceID()),
		SpanID:       trace.SpanID(s.SpanID()),
		ParentID:     trace.SpanID(s.ParentSpanID()),
		RemoteParent: s.Flags()&parentIsRemote != 0,
		Name:         s.Name(),
		Scope:        scope,
		Start:        s.StartTimestamp().AsTime(),
		End:          s.EndTimestamp().AsTime(),
		Failed:       s.Status().Code() == ptrace.StatusCodeError,
		Attributes:   c.attributes,
		Events:       c.events,
		Dropped:      s.DroppedAttributesCount() > 0 || s.DroppedEventsCount() > 0,
	}
}

// Apply makes the edit to s in place, and leaves the rest of s as it is. It
// does not act on e.Reject.
func (c *Converter) Apply(e genaiguard.Edit, s ptrace.Span) {
	if e.Empty() {
		return
	}
	prefix := e.Prefix()
	editable := func(key string) bool { return spanfacts.Reads(key) || strings.HasPrefix(key, prefix) }
	attributes := s.Attributes()
	c.collect(attributes, editable)
	before, after := c.attributes, e.Apply(c.attributes)

	// Walk both lists in step, so that what the edit kept stays untouched and in
	// its place. The rest of the edited list is then put at the end.
	fresh := after[:0]
	attributes.RemoveIf(func(key string, _ pcommon.Value) bool {
		if len(before) == 0 || key != string(before[0].Key) {
			return false
		}
		old := before[0]
		before = before[1:]
		if len(after) == 0 || after[0].Value != old.Value {
			return true
		}
		moved := after[0].Key != old.Key
		if moved {
			fresh = append(fresh, after[0])
		}
		after = after[1:]
		return moved
	})
	fresh = append(fresh, after...)
	attributes.EnsureCapacity(attributes.Len() + len(fresh))
	for _, kv := range fresh {
		setValue(attributes.PutEmpty(string(kv.Key)), kv.Value)
	}
}

func (c *Converter) collect(from pcommon.Map, wanted func(key string) bool) {
	c.attributes = c.attributes[:0]
	for key, value := range from.All() {
		if wanted(key) {
			c.attributes = append(c.attributes, attribute.KeyValue{Key: attribute.Key(key), Value: valueOf(value)})
		}
	}
}
