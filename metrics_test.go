package genaiguard_test

import (
	"testing"

	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/genaiguard/genaiguard"
)

func TestMetrics(t *testing.T) {
	reader := sdkmetric.NewManualReader()
	r := newRig(t, genaiguard.WithMaxSpans(5), genaiguard.WithMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))))
	ctx, root := r.start(background, "invoke_agent a", usage(1, 1)...)
	r.run(ctx, "chat c", asking("search", "call_1")...)
	r.run(ctx, "execute_tool t", toolAttrs("search", "call_1")...)
	r.run(ctx, "execute_tool t", toolAttrs("search", "adk-1")...)
	root.End()
	r.heldPair()
	must(t, r.provider.ForceFlush(background))
	r.heldPair()
	r.heldPair() // the sixth span, which pushes out the first pair

	var collected metricdata.ResourceMetrics
	must(t, reader.Collect(background, &collected))
	got := map[string]int64{}
	for _, m := range collected.ScopeMetrics[0].Metrics {
		for _, point := range m.Data.(metricdata.Sum[int64]).DataPoints {
			got[m.Name+" "+point.Attributes.Encoded(attribute.DefaultEncoder())] = point.Value
		}
	}
	check(t, "metrics", got, map[string]int64{
		"genaiguard.violations action=strip,rule=usage_double_counted": 1,
		"genaiguard.violations action=strip,rule=usage_ambiguous":      1,
		"genaiguard.violations action=strip,rule=tool_call_id_local":   1,
		"genaiguard.tokens.moved gen_ai.token.type=input":              1,
		"genaiguard.tokens.moved gen_ai.token.type=output":             1,
		"genaiguard.tool_call_ids verdict=joined":                      1,
		"genaiguard.tool_call_ids verdict=local":                       1,
		"genaiguard.early_releases reason=flush":                       1,
		"genaiguard.evictions ":                                        1,
		"genaiguard.spans.tracked ":                                    4,
		"genaiguard.spans.held ":                                       2,
	})
}
