package genaiguard_test

import (
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/internal/recorded"
)

// FuzzAttributes puts any attribute on any span of a small trace.
func FuzzAttributes(f *testing.F) {
	for i, key := range []string{
		inputKey, "llm.token_count.total", "gen_ai.usage.cost", "gen_ai.usage.is_aggregate", "gen_ai.operation.name", toolIDKey, messagesKey,
		"gen_ai.completion.0.tool_calls.0.id", violationsKey, "genaiguard.usage.own", "genaiguard.credited.input_tokens",
		"genaiguard.duplicate_of", "app.aggregate.usage.input_tokens",
	} {
		f.Add(key, "100", 110.0, uint8(i), uint8(i))
	}
	f.Fuzz(func(t *testing.T, key, text string, number float64, kind, place uint8) {
		if key == "" {
			t.Skip("the SDK drops it")
		}
		values := []attribute.Value{
			attribute.StringValue(text), attribute.Int64Value(int64(number)), attribute.Float64Value(number), attribute.BoolValue(number > 0),
			attribute.StringSliceValue(strings.Split(text, ",")), attribute.SliceValue(attribute.MapValue(attribute.String(text, key))),
		}
		value := values[int(kind)%len(values)]
		spans := agent("a", chat("c").uses(100, 10).asks("search", "call_1"), tool("t").runs("search", "job-7")).uses(100, 10).spans()
		i := int(place) % len(spans)
		spans[i].Attributes = append(slices.DeleteFunc(spans[i].Attributes, func(kv attribute.KeyValue) bool { return string(kv.Key) == key }),
			attribute.KeyValue{Key: attribute.Key(key), Value: value})

		out := guarded(t, recorded.Player{}, spans)
		check(t, "spans", sortedIDs(out), sortedIDs(spans))
		check(t, "total by Audit", genaiguard.Audit(spans).Counted, sum(out))
		rewritten := strings.HasPrefix(key, "genaiguard.") || key == inputKey || key == outputKey
		changed := out[slices.IndexFunc(out, func(s genaiguard.Span) bool { return s.SpanID == spans[i].SpanID })]
		if !rewritten && !slices.ContainsFunc(changed.Attributes, func(kv attribute.KeyValue) bool { return kv.Value.String() == value.String() }) {
			t.Errorf("the value is lost: %v", textOf(changed.Attributes))
		}
	})
}
