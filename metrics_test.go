package genaiguard_test

import (
	"maps"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/internal/recorded"
)

// metered returns an option, and a function that reads the series whose names have a prefix.
func metered(t *testing.T) (genaiguard.Option, func(prefix string) map[string]float64) {
	reader := sdkmetric.NewManualReader()
	return genaiguard.WithMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))), func(prefix string) map[string]float64 {
		var collected metricdata.ResourceMetrics
		must(t, reader.Collect(background, &collected))
		got := map[string]float64{}
		name := func(m metricdata.Metrics, attrs attribute.Set) string {
			return strings.TrimSpace(m.Name + " " + attrs.Encoded(attribute.DefaultEncoder()))
		}
		for _, scope := range collected.ScopeMetrics {
			for _, m := range scope.Metrics {
				ints, _ := m.Data.(metricdata.Sum[int64])
				for _, point := range ints.DataPoints {
					got[name(m, point.Attributes)] = float64(point.Value)
				}
				floats, _ := m.Data.(metricdata.Sum[float64])
				for _, point := range floats.DataPoints {
					got[name(m, point.Attributes)] = point.Value
				}
			}
		}
		maps.DeleteFunc(got, func(name string, _ float64) bool { return !strings.HasPrefix(name, prefix) })
		return got
	}
}

func TestMetrics(t *testing.T) {
	option, read := metered(t)
	r := newRig(t, genaiguard.WithMaxSpans(2), option)
	ctx, root := r.start(background, "invoke_agent a", usage(1, 1)...)
	r.run(ctx, "chat c", asking("search", "call_1")...)
	r.run(ctx, "execute_tool t", toolAttrs("search", "call_1")...)
	r.run(ctx, "execute_tool t", toolAttrs("search", "adk-1")...)
	root.End()
	r.heldPair()
	must(t, r.provider.ForceFlush(background))
	r.heldPair() // whose second span pushes out the first pair

	check(t, "metrics", read("genaiguard."), map[string]float64{
		"genaiguard.violations action=strip,rule=usage_double_counted": 2,
		"genaiguard.violations action=strip,rule=tool_call_id_local":   1,
		"genaiguard.tokens.moved gen_ai.token.type=input":              101,
		"genaiguard.tokens.moved gen_ai.token.type=output":             11,
		"genaiguard.usage.input_tokens":                                1,
		"genaiguard.usage.output_tokens":                               1,
		"genaiguard.traces accounting=exact":                           1,
		"genaiguard.traces accounting=partial":                         1,
		"genaiguard.tool_call_ids verdict=joined":                      1,
		"genaiguard.tool_call_ids verdict=local":                       1,
		"genaiguard.early_releases reason=flush":                       1,
		"genaiguard.evictions":                                         1,
		"genaiguard.spans.tracked":                                     1,
		"genaiguard.spans.held":                                        1,
	})
}

func TestAGuardWithoutANextProcessorSaysThatItRepairedNothing(t *testing.T) {
	option, read := metered(t)
	var actions []genaiguard.Action
	rigAround(t, nil, option, genaiguard.WithViolationHandler(func(v genaiguard.Violation) { actions = append(actions, v.Action) })).heldPair().End()
	check(t, "violations", read("genaiguard.violations"), map[string]float64{"genaiguard.violations action=flag,rule=usage_double_counted": 1})
	check(t, "moved", read("genaiguard.tokens.moved"), nil)
	check(t, "actions", actions, []genaiguard.Action{genaiguard.Flag})

	option, read = metered(t)
	rigAround(t, nil, option, genaiguard.WithMode(genaiguard.Strict)).heldPair().End()
	check(t, "when strict", read("genaiguard.violations"), map[string]float64{"genaiguard.violations action=flag,rule=usage_double_counted": 1})
}

func TestUsageCountersAreSplitAsAsked(t *testing.T) {
	call := func(name string) *tree {
		return chat(name).uses(100, 10).model("m").set("gen_ai.provider.name", "p").set("tenant", "a")
	}
	spans := agent("a", call("outer").cached(40).costs(0.5).with(attribute.Int(reasoningKey, 4))).uses(100, 10).spans()
	const series = " gen_ai.provider.name=p,gen_ai.request.model=m,"
	want := func(labels string) map[string]float64 {
		return map[string]float64{
			"genaiguard.usage.input_tokens" + series + labels: 100, "genaiguard.usage.output_tokens" + series + labels: 10,
			"genaiguard.usage.cache_read_tokens" + series + labels: 40, "genaiguard.usage.reasoning_tokens" + series + labels: 4,
			"genaiguard.usage.cost" + series + labels: 0.5,
		}
	}
	keys := genaiguard.WithMetricAttributes("tenant", "region")
	option, read := metered(t)
	guarded(t, recorded.Player{}, spans, option, keys)
	check(t, "live", read("genaiguard.usage."), want("tenant=a"))

	for i := range spans {
		spans[i].Resource = resource.NewSchemaless(attribute.String("region", "eu"), attribute.String("tenant", "shared"))
	}
	option, read = metered(t)
	arrivePromptly(t, append(spans, spans...), option, keys)
	check(t, "arriving twice", read("genaiguard.usage."), want("region=eu,tenant=a"))
}

func TestALabelOfOneLayerCountsForTheCall(t *testing.T) {
	spans := chat("outer", chat("inner").uses(100, 0).set("team", "inner")).uses(100, 0).set("tenant", "a").set("team", "outer").spans()
	want := map[string]float64{"genaiguard.usage.input_tokens team=inner,tenant=a": 100}
	keys := genaiguard.WithMetricAttributes("tenant", "team")
	option, read := metered(t)
	guarded(t, recorded.Player{}, spans, option, keys)
	check(t, "live", read("genaiguard.usage."), want)
	option, read = metered(t)
	arrive(t, spans, len(spans), option, keys)
	check(t, "arriving together", read("genaiguard.usage."), want)
}

func TestFiguresOnAnotherSpanCountForTheCallsModel(t *testing.T) {
	call := func(name string, children ...*tree) *tree { return chat(name, children...).uses(100, 0) }
	named := func(n *tree) *tree { return n.model("m").set("gen_ai.provider.name", "p") }
	const series = " gen_ai.provider.name=p,gen_ai.request.model=m"
	for name, root := range map[string]*tree{
		"an outer layer": named(call("outer", call("inner"))).cached(40),
		"an agent":       agent("a", named(call("c"))).uses(100, 0).cached(40),
	} {
		option, read := metered(t)
		guarded(t, recorded.Player{}, root.spans(), option)
		check(t, name, read("genaiguard.usage."), map[string]float64{"genaiguard.usage.input_tokens" + series: 100, "genaiguard.usage.cache_read_tokens" + series: 40})
	}
}

func TestUsageCountersAreTheTotalAtAnySamplingRateAndInAnyMode(t *testing.T) {
	eachPlayableFile(t, func(t *testing.T, file recorded.File) {
		want := genaiguard.Audit(file.Spans).Counted
		for how, sampled := range map[string]func(trace.TraceID) bool{
			"all":  func(trace.TraceID) bool { return true },
			"none": func(trace.TraceID) bool { return false },
			"odd":  func(id trace.TraceID) bool { return id[15]&1 == 1 },
			"even": func(id trace.TraceID) bool { return id[15]&1 == 0 },
		} {
			spans := append([]genaiguard.Span(nil), file.Spans...)
			for i := range spans {
				spans[i].Unsampled = !sampled(spans[i].TraceID)
			}
			option, read := metered(t)
			mode := genaiguard.Mode(len(how) % 3)
			_ = recorded.Player{}.Play(spans, genaiguard.New(discard{}, option, genaiguard.WithMode(mode))).Shutdown(background) // Strict rejects
			total := func(name string) (n int64) {
				for _, value := range read("genaiguard.usage." + name) {
					n += int64(value)
				}
				return n
			}
			got := whole(total("input"), total("output"), total("cache_read"), total("cache_write"), total("reasoning"))
			check(t, how+" sampled, "+mode.String(), got, want)
		}
	})
}

func TestACallThatIsNotExportedIsCountedOnce(t *testing.T) {
	option, read := metered(t)
	guarded(t, recorded.Player{}, agent("a", chat("c").uses(100, 10), chat("unseen").uses(200, 20).unsampled()).uses(300, 30).spans(), option)
	check(t, "input", read("genaiguard.usage.input"), map[string]float64{"genaiguard.usage.input_tokens": 300})
}
