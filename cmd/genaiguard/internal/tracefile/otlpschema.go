package tracefile

import (
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pdata/xpdata/entity"
)

// The messages of OTLP's trace.proto. Those of attributes are in otlpattributes.go.
var (
	resourceSpansField = objects("resourceSpans", messageOf(
		object("resource", resourceMessage, ptrace.ResourceSpans.Resource),
		objects("scopeSpans", scopeSpansMessage, appendScopeSpans),
		text("schemaUrl", ptrace.ResourceSpans.SetSchemaUrl),
		// OTLP's name until 2022, which Grafana still writes.
		objects("instrumentationLibrarySpans", scopeSpansMessage, appendScopeSpans),
	), func(t ptrace.Traces) ptrace.ResourceSpans { return t.ResourceSpans().AppendEmpty() })

	resourceMessage = messageOf(
		attributes("attributes", false, pcommon.Resource.Attributes),
		one("droppedAttributesCount", countType, pcommon.Resource.SetDroppedAttributesCount),
		objects("entityRefs", messageOf(
			text("schemaUrl", entity.EntityRef.SetSchemaUrl),
			text("type", entity.EntityRef.SetType),
			repeated(text("idKeys", func(e entity.EntityRef, key string) { e.IdKeys().Append(key) })),
			repeated(text("descriptionKeys", func(e entity.EntityRef, key string) { e.DescriptionKeys().Append(key) })),
		), func(r pcommon.Resource) entity.EntityRef { return entity.ResourceEntityRefs(r).AppendEmpty() }),
	)
	scopeSpansMessage = messageOf(
		object("scope", scopeMessage, ptrace.ScopeSpans.Scope),
		objects("spans", spanMessage, func(s ptrace.ScopeSpans) ptrace.Span { return s.Spans().AppendEmpty() }),
		text("schemaUrl", ptrace.ScopeSpans.SetSchemaUrl),
		object("instrumentationLibrary", scopeMessage, ptrace.ScopeSpans.Scope),
	)
	scopeMessage = messageOf(
		text("name", pcommon.InstrumentationScope.SetName),
		text("version", pcommon.InstrumentationScope.SetVersion),
		attributes("attributes", false, pcommon.InstrumentationScope.Attributes),
		one("droppedAttributesCount", countType, pcommon.InstrumentationScope.SetDroppedAttributesCount),
	)
	spanMessage = messageOf(
		one("traceId", traceIDType, ptrace.Span.SetTraceID),
		one("spanId", spanIDType, ptrace.Span.SetSpanID),
		one("parentSpanId", spanIDType, ptrace.Span.SetParentSpanID),
		text("name", ptrace.Span.SetName),
		one("kind", enum[ptrace.SpanKind]("SPAN_KIND_", "UNSPECIFIED", "INTERNAL", "SERVER", "CLIENT", "PRODUCER", "CONSUMER"), ptrace.Span.SetKind),
		one("startTimeUnixNano", timeType, ptrace.Span.SetStartTimestamp),
		one("endTimeUnixNano", timeType, ptrace.Span.SetEndTimestamp),
		attributes("attributes", true, ptrace.Span.Attributes),
		object("status", messageOf(
			text("message", ptrace.Status.SetMessage),
			one("code", enum[ptrace.StatusCode]("STATUS_CODE_", "UNSET", "OK", "ERROR"), ptrace.Status.SetCode),
		), ptrace.Span.Status),
		one("flags", countType, ptrace.Span.SetFlags),
		repeated(field[ptrace.Span]{"events", readEvent}),
		objects("links", linkMessage, func(s ptrace.Span) ptrace.SpanLink { return s.Links().AppendEmpty() }),
		text("traceState", func(s ptrace.Span, state string) { s.TraceState().FromRaw(state) }),
		one("droppedAttributesCount", countType, ptrace.Span.SetDroppedAttributesCount),
		one("droppedEventsCount", countType, ptrace.Span.SetDroppedEventsCount),
		one("droppedLinksCount", countType, ptrace.Span.SetDroppedLinksCount),
	)
	eventMessage = messageOf(
		one("timeUnixNano", timeType, ptrace.SpanEvent.SetTimestamp),
		field[ptrace.SpanEvent]{"name", readEventName},
		attributes("attributes", false, ptrace.SpanEvent.Attributes),
		one("droppedAttributesCount", countType, ptrace.SpanEvent.SetDroppedAttributesCount),
	)
	linkMessage = messageOf(
		one("traceId", traceIDType, ptrace.SpanLink.SetTraceID),
		one("spanId", spanIDType, ptrace.SpanLink.SetSpanID),
		text("traceState", func(l ptrace.SpanLink, state string) { l.TraceState().FromRaw(state) }),
		attributes("attributes", false, ptrace.SpanLink.Attributes),
		one("droppedAttributesCount", countType, ptrace.SpanLink.SetDroppedAttributesCount),
		one("flags", countType, ptrace.SpanLink.SetFlags),
	)
)

func appendScopeSpans(r ptrace.ResourceSpans) ptrace.ScopeSpans { return r.ScopeSpans().AppendEmpty() }

func readEvent(d *otlpDecoder, span ptrace.Span) error {
	event := ptrace.NewSpanEvent()
	err := eventMessage.read(d, "events", arrayOfObjects, event)
	if !d.unwanted {
		event.MoveTo(span.Events().AppendEmpty())
	}
	d.unwanted = false
	return err
}

func readEventName(d *otlpDecoder, event ptrace.SpanEvent) error {
	quoted, err := d.quoted("name")
	if err == nil {
		event.SetName(d.textOf(quoted))
		d.unwanted = d.unwanted || d.keep.Event != nil && !d.keep.Event(event.Name())
	}
	return err
}
