// Package arrivals adds up exported spans as a summing backend does, and prints
// them beside the model's bill. It shares no code with the guard.
package arrivals

import (
	"slices"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/genaiguard/genaiguard/examples/internal/scripted"
)

// Run is what one run of an example cost, and the spans that arrived from it.
type Run struct {
	Billed scripted.Bill
	Spans  tracetest.SpanStubs
}

// Arrived is the bill that the spans imply: a plain sum of their usage, and their tool call ids.
func (r Run) Arrived() scripted.Bill {
	var sum scripted.Bill
	for _, span := range r.Spans {
		sum.Input += Value(span, "gen_ai.usage.input_tokens").AsInt64()
		sum.Output += Value(span, "gen_ai.usage.output_tokens").AsInt64()
		sum.CacheRead += Value(span, "gen_ai.usage.cache_read.input_tokens").AsInt64()
		sum.CacheWrite += Value(span, "gen_ai.usage.cache_creation.input_tokens").AsInt64()
		if id := Value(span, "gen_ai.tool.call.id").AsString(); id != "" {
			sum.ToolCallIDs = append(sum.ToolCallIDs, id)
		}
	}
	slices.Sort(sum.ToolCallIDs)
	return sum
}

// Violations maps the name of each flagged span to the rules that it broke.
func (r Run) Violations() map[string][]string {
	violations := map[string][]string{}
	for _, span := range r.Spans {
		if rules := rulesBroken(span); len(rules) > 0 {
			violations[span.Name] = append(violations[span.Name], rules...)
		}
	}
	return violations
}

func rulesBroken(span tracetest.SpanStub) []string {
	return Value(span, "genaiguard.violations").AsStringSlice()
}

// Value returns a span's attribute, or the zero Value.
func Value(span tracetest.SpanStub, key attribute.Key) attribute.Value {
	for _, kv := range span.Attributes {
		if kv.Key == key {
			return kv.Value
		}
	}
	return attribute.Value{}
}
