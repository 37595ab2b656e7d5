package tracefile

import (
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/genaiguard/genaiguard/cmd/genaiguard/internal/spanrow"
)

type jaegerTag struct {
	Key   string         `json:"key"`
	Type  string         `json:"type"`
	Value jsontext.Value `json:"value"`
}

type jaegerTags []jaegerTag

func (t *jaegerTags) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	err := json.UnmarshalDecode(in, (*[]jaegerTag)(t))
	if len(*t) > spanrow.MaxAttributes {
		return errManyTags
	}
	return err
}

func copyTags(tags jaegerTags, attributes pcommon.Map) {
	attributes.EnsureCapacity(len(tags))
	for _, tag := range tags {
		tag.copyTo(attributes.PutEmpty(tag.Key))
	}
}

// copyTo keeps a value that does not fit its stated type as text, so that nothing is lost.
func (t jaegerTag) copyTo(value pcommon.Value) {
	if len(t.Value) == 0 || t.Value.Kind() == 'n' {
		return
	}
	text := unquote(t.Value)
	value.SetStr(string(text))
	switch t.Type {
	case "int64":
		if n, ok := parseWhole(t.Value); ok {
			value.SetInt(n)
		}
	case "float64":
		if f, err := strconv.ParseFloat(value.Str(), 64); err == nil {
			value.SetDouble(f)
		}
	case "bool":
		if b, err := strconv.ParseBool(value.Str()); err == nil {
			value.SetBool(b)
		}
	case "binary":
		if data, ok := decodeBase64(text); ok {
			value.SetEmptyBytes().FromRaw(data)
		}
	}
}

// restoreSpanFields moves back the fields for which Jaeger has only tags.
func restoreSpanFields(span ptrace.Span) {
	tags := span.Attributes()
	span.SetKind(spanrow.KindNamed(takeTag(tags, "span.kind")))
	span.TraceState().FromRaw(takeTag(tags, "w3c.tracestate"))
	span.SetDroppedAttributesCount(takeCount(tags, "otel.dropped_attributes_count"))
	span.SetDroppedEventsCount(takeCount(tags, "otel.dropped_events_count"))
	span.SetDroppedLinksCount(takeCount(tags, "otel.dropped_links_count"))

	code := takeTag(tags, "otel.status_code")
	if failed, ok := tags.Get("error"); ok && failed.AsString() == "true" {
		code = "ERROR"
		takeTag(tags, "error")
	}
	spanrow.SetStatus(span, code, takeTag(tags, "otel.status_description"))
}

// scopeFor takes the scope from a span's tags. Only neighbours share a group, so the spans keep their order.
func scopeFor(resource ptrace.ResourceSpans, tags pcommon.Map) ptrace.ScopeSpans {
	name := takeTag(tags, "otel.library.name", "otel.scope.name")
	version := takeTag(tags, "otel.library.version", "otel.scope.version")
	scopes := resource.ScopeSpans()
	if n := scopes.Len(); n > 0 {
		if last := scopes.At(n - 1); last.Scope().Name() == name && last.Scope().Version() == version {
			return last
		}
	}
	group := scopes.AppendEmpty()
	group.Scope().SetName(name)
	group.Scope().SetVersion(version)
	return group
}

// takeTag removes the keys and returns the value of the last one present. Map.Remove would reorder the rest.
func takeTag(tags pcommon.Map, keys ...string) (text string) {
	for _, key := range keys {
		if value, ok := tags.Get(key); ok {
			text = value.AsString()
			tags.RemoveIf(func(k string, _ pcommon.Value) bool { return k == key })
		}
	}
	return text
}

func takeCount(tags pcommon.Map, key string) uint32 {
	n, _ := strconv.ParseUint(takeTag(tags, key), 10, 32) // zero when absent
	return uint32(n)
}
