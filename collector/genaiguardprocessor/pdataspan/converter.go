// Package pdataspan carries spans from the Collector's data model to the
// guard's, and the guard's edits back.
package pdataspan

import (
	"strings"
	"sync"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard"
)

// HasRemoteParent reports whether s says that its parent is in another process.
func HasRemoteParent(s ptrace.Span) bool {
	const contextIsRemote = 0x200 // OTLP's SPAN_FLAGS_CONTEXT_IS_REMOTE_MASK
	return s.Flags()&contextIsRemote != 0
}

// Converter reuses its buffers from span to span. The zero value is ready. It
// is not safe for concurrent use.
type Converter struct {
	// Auditor says which attributes and events to keep. Nil stands for one without options.
	Auditor *genaiguard.Auditor
	// AlsoKeep, if it is set, names more attributes to keep.
	AlsoKeep func(key string) bool

	source Source
	// The resource that was converted last, and a copy of what it was made from.
	resource           *resource.Resource
	resourceAttributes pcommon.Map

	attributes []attribute.KeyValue
	events     []sdktrace.Event
}

var defaultAuditor = sync.OnceValue(func() *genaiguard.Auditor {
	auditor, _ := genaiguard.NewAuditor() // only an option can be at fault
	return auditor
})

func (c *Converter) auditor() *genaiguard.Auditor {
	if c.Auditor == nil {
		return defaultAuditor()
	}
	return c.Auditor
}

// Source is a resource and a scope's version, converted.
type Source struct {
	resource     *resource.Resource
	scopeVersion string
}

// Enter sets the source of the spans that follow. The rules need the resource to
// tell processes apart.
func (c *Converter) Enter(from pcommon.Resource, scope pcommon.InstrumentationScope) Source {
	if c.resource == nil || !c.resourceAttributes.Equal(from.Attributes()) {
		c.resource, c.resourceAttributes = resource.NewSchemaless(keyValuesOf(from.Attributes())...), pcommon.NewMap()
		from.Attributes().CopyTo(c.resourceAttributes)
	}
	c.source = Source{c.resource, scope.Version()}
	return c.source
}

// Reenter goes back to a source that Enter returned, without converting it again.
func (c *Converter) Reenter(source Source) { c.source = source }

// Span returns s with only the attributes and events that the guard reads. The
// result is valid until the next call on c.
func (c *Converter) Span(s ptrace.Span, scope string) genaiguard.Span {
	auditor := c.auditor()
	c.collect(s.Attributes(), func(key string) bool { return auditor.ReadsAttribute(key) || c.AlsoKeep != nil && c.AlsoKeep(key) })
	c.events = c.events[:0]
	for _, event := range s.Events().All() {
		if auditor.ReadsEvent(event.Name()) {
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
		RemoteParent: HasRemoteParent(s),
		Name:         s.Name(),
		Scope:        scope,
		ScopeVersion: c.source.scopeVersion,
		Resource:     c.source.resource,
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
	auditor, prefix := c.auditor(), e.Prefix()
	editable := func(key string) bool { return auditor.ReadsAttribute(key) || strings.HasPrefix(key, prefix) }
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
			c.attributes = appendField(c.attributes, key, value)
		}
	}
}
