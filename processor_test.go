package genaiguard_test

// This file is the specification. Each case is a small tree, and what leaves the
// guard. Every case runs through a real TracerProvider and through Audit.

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/internal/recorded"
)

// flagged maps the name of each flagged span to what it keeps and the rules it broke.
type flagged map[string]string

func flaggedIn(spans []genaiguard.Span) flagged {
	got := flagged{}
	for _, s := range spans {
		rules := strings.Join(flagsOn(s.Attributes), " ")
		if u := usageOn(s.Attributes); rules != "" && u != tokens(0, 0) {
			got[s.Name] = fmt.Sprintf("%s, keeps %d/%d", rules, u.InputTokens, u.OutputTokens)
		} else if rules != "" {
			got[s.Name] = rules
		}
	}
	return got
}

type spec struct {
	name  string
	tree  *tree
	opts  []genaiguard.Option
	total genaiguard.Usage
	want  flagged
	// cached and cost are what a plain sum must give afterwards.
	cached int64
	cost   float64
}

const longID = "resp_0123456789abcdefghij"

func runSpecs(t *testing.T, specs []spec, shared ...genaiguard.Option) {
	for _, s := range specs {
		t.Run(s.name, func(t *testing.T) {
			spans, opts := s.tree.spans(), slices.Concat(shared, s.opts)
			want := spending{s.total.InputTokens, s.total.OutputTokens, s.cached, s.cost}
			live := guarded(t, recorded.Player{}, spans, opts...)
			for how, out := range map[string][]genaiguard.Span{
				"live":                  live,
				"live, late attributes": guarded(t, recorded.Player{LateAttributes: true}, spans, opts...),
				"audit":                 applied(spans, genaiguard.Audit(spans, opts...).Edits),
			} {
				check(t, how+": spans", sortedIDs(out), sortedIDs(spans))
				check(t, how+": flagged", flaggedIn(out), s.want)
				check(t, how+": figures", spendingOn(out), want)
			}
			check(t, "figures after a second guard", spendingOn(guarded(t, recorded.Player{}, live, opts...)), want)
		})
	}
}

func TestRunningTotalsOfAToolLoop(t *testing.T) {
	step := func(provider, name string, in, out int64, finishReason string) *tree {
		n := chat(name).scope("org.springframework.boot").uses(in, out).set("gen_ai.response.finish_reasons", finishReason)
		n.span.ScopeVersion = "3.5.0"
		return n.set("gen_ai.system", provider)
	}
	asks := func(name string, in, out int64) *tree { return step("openai", name, in, out, "TOOL_CALLS") }
	answers := func(name string, in, out int64) *tree { return step("openai", name, in, out, "STOP") }
	loopOf := func(provider string) *tree {
		return plain("call", step(provider, "c1", 100, 10, "TOOL_CALLS"), step(provider, "c2", 300, 30, "STOP"))
	}
	above := func(outer, inner *tree) *tree {
		outer.children = append(outer.children, inner)
		return outer
	}
	later := answers("c2", 300, 30)
	later.span.ScopeVersion = "4.0.0"
	runSpecs(t, []spec{{
		name:  "each call keeps what it has beyond the last",
		tree:  plain("call", asks("c1", 100, 10), asks("c2", 300, 30), answers("c3", 600, 60)),
		total: tokens(600, 60),
		want:  flagged{"c2": "usage_double_counted, keeps 200/20", "c3": "usage_double_counted, keeps 300/30"},
	}, {
		name:  "and a span above that repeats the last keeps nothing",
		tree:  agent("a", plain("call", asks("c1", 100, 10), answers("c2", 300, 30))).uses(300, 30),
		total: tokens(300, 30),
		want:  flagged{"a": "usage_double_counted", "c2": "usage_double_counted, keeps 200/20"},
	}, {
		name:  "a gateway beneath has each call by itself",
		tree:  plain("call", above(asks("c1", 100, 10), chat("g1").uses(100, 10)), above(answers("c2", 300, 30), chat("g2").uses(200, 20))),
		total: tokens(300, 30),
		want:  flagged{"c1": "usage_double_counted", "c2": "usage_double_counted"},
	}, {
		name:  "what is left of a total that is in doubt stays in doubt",
		tree:  plain("call", asks("c1", 100, 10), above(answers("c2", 300, 30), chat("g2").uses(150, 15))),
		total: tokens(300, 30),
		want:  flagged{"c2": "usage_ambiguous, keeps 50/5"},
	}, {
		name:  "counts that do not grow are no running total",
		tree:  plain("call", asks("c1", 100, 10), answers("c2", 300, 5)),
		total: tokens(400, 15),
	}, {
		name:  "nor are those of a provider that has none",
		tree:  loopOf("zhipuai"),
		total: tokens(400, 40),
	}, {
		name:  "or of one that is not known to",
		tree:  loopOf("acme"),
		total: tokens(400, 40),
	}, {
		name:  "nor those of a second model that one request falls back on",
		tree:  plain("call", answers("c1", 100, 10).model("small"), answers("c2", 120, 30).model("large")),
		total: tokens(220, 40),
	}, {
		name:  "nor those of a later version",
		tree:  plain("call", asks("c1", 100, 10), later),
		total: tokens(400, 40),
	}, {
		name:  "with no span for the loop, calls that could be totals are in doubt",
		tree:  plain("request", asks("c1", 100, 10), asks("c2", 210, 30), answers("c3", 330, 60), answers("next", 900, 90)),
		total: tokens(1540, 190),
		want:  flagged{"c2": "usage_ambiguous, keeps 210/30", "c3": "usage_ambiguous, keeps 330/60"},
	}, {
		name:  "but not if they grow too slowly",
		tree:  plain("request", asks("c1", 100, 10), answers("c2", 150, 30)),
		total: tokens(250, 40),
	}})
}

func TestUsageByEvidence(t *testing.T) {
	runSpecs(t, []spec{{
		name:  "usage on model calls alone is left alone",
		tree:  agent("a", chat("c1").uses(100, 10), chat("c2").uses(200, 20)),
		total: tokens(300, 30),
	}, {
		name:  "an agent that is the only carrier keeps its usage",
		tree:  agent("a", tool("t")).uses(300, 30),
		total: tokens(300, 30),
	}, {
		name:  "every level that repeats its calls is stripped",
		tree:  plain("http", agent("a", plain("step", chat("c1").uses(100, 10)), chat("c2").uses(200, 20)).uses(300, 30)).uses(300, 30),
		total: tokens(300, 30),
		want:  flagged{"a": "usage_double_counted", "http": "usage_double_counted"},
	}, {
		name:  "a total may leave out delegated work",
		tree:  agent("a", chat("c").uses(100, 10), tool("t", chat("sub").uses(50, 5)), embed("e").uses(7, 0)).uses(100, 10),
		total: tokens(157, 15),
		want:  flagged{"a": "usage_double_counted"},
	}, {
		name:  "or include it",
		tree:  agent("a", chat("c").uses(100, 10), tool("t", chat("sub").uses(50, 5))).uses(150, 15),
		total: tokens(150, 15),
		want:  flagged{"a": "usage_double_counted"},
	}, {
		name:  "or add up spans that were repeats themselves",
		tree:  agent("a", chat("outer", chat("inner").uses(100, 10)).uses(100, 10)).uses(200, 20),
		total: tokens(100, 10),
		want:  flagged{"a": "usage_double_counted", "outer": "usage_double_counted"},
	}, {
		name:  "a span that declares itself an aggregate keeps nothing",
		tree:  tool("t").uses(100, 10).with(attribute.Bool("gen_ai.usage.is_aggregate", true)),
		want:  flagged{"t": "usage_double_counted"},
		total: tokens(0, 0),
	}, {
		name:  "a call beneath another with a different response id is separate",
		tree:  chat("first", chat("second").uses(200, 20).response("r2")).uses(100, 10).response("r1"),
		total: tokens(300, 30),
	}, {
		name:  "even with the same counts, if one instrumentation gave the long ids",
		tree:  chat("first", tool("t", chat("second").uses(100, 10).response(longID+"2"))).uses(100, 10).response(longID),
		total: tokens(200, 20),
	}, {
		name:  "though right above it, that may be a wrapper with an id of its own",
		tree:  chat("first", chat("second").uses(100, 10).response(longID+"2")).uses(100, 10).response(longID),
		total: tokens(200, 20),
		want:  flagged{"first": "usage_ambiguous, keeps 100/10"},
	}, {
		name:  "or with no ids, a larger input and the same output",
		tree:  chat("first", chat("second").uses(1050, 1)).uses(1000, 1),
		total: tokens(2050, 2),
	}, {
		name:  "so is a call whose tool calls a model",
		tree:  chat("c", tool("t", chat("sub").uses(50, 5))).uses(100, 10),
		total: tokens(150, 15),
	}, {
		name:  "an agent whose own calls have no spans keeps its usage, in doubt",
		tree:  agent("a", tool("t", agent("sub").uses(50, 5))).uses(100, 10),
		total: tokens(150, 15),
		want:  flagged{"a": "usage_ambiguous, keeps 100/10"},
	}, {
		name:  "embeddings alone raise no doubt",
		tree:  agent("a", tool("t", embed("e").uses(7, 0))).uses(100, 10),
		total: tokens(107, 10),
	}, {
		name:  "an operation is read in any case",
		tree:  agent("a", plain("c").with(operation(" Chat ")).uses(100, 10)).uses(900, 90),
		total: tokens(100, 10),
		want:  flagged{"a": "usage_ambiguous"},
	}, {
		name:  "two layers around one embedding",
		tree:  embed("outer", embed("inner").uses(7, 0)).uses(7, 0),
		total: tokens(7, 0),
		want:  flagged{"outer": "usage_double_counted"},
	}, {
		name:  "a gap may hide beside a tool that keeps more",
		tree:  agent("a", chat("silent"), tool("t").uses(900, 90)).uses(100, 10),
		total: tokens(900, 90),
		want:  flagged{"a": "usage_ambiguous usage_missing"},
	}, {
		name:  "a gap may hide behind a tool's larger echo of a sub-agent",
		tree:  agent("a", chat("stream"), tool("t", chat("sub").uses(900, 90)).uses(900, 90)).uses(100, 10),
		total: tokens(900, 90),
		want:  flagged{"a": "usage_ambiguous usage_missing", "t": "usage_double_counted"},
	}, {
		name:  "an excess without a gap is a running total",
		tree:  agent("a", chat("c").uses(100, 10)).uses(900, 90),
		total: tokens(100, 10),
		want:  flagged{"a": "usage_ambiguous"},
	}, {
		name:  "a call that succeeded without usage is a gap, so the excess is kept",
		tree:  agent("a", chat("c").uses(100, 10), chat("stream")).uses(900, 90),
		total: tokens(900, 90),
		want:  flagged{"a": "usage_ambiguous, keeps 800/80"},
	}, {
		name:  "a call that failed is no gap",
		tree:  agent("a", chat("try").failed(), chat("c").uses(100, 10)).uses(200, 10),
		total: tokens(100, 10),
		want:  flagged{"a": "usage_ambiguous"},
	}, {
		name:  "a failed call that reports usage is counted",
		tree:  agent("a", chat("try").failed().uses(100, 0), chat("c").uses(100, 10)).uses(200, 10),
		total: tokens(200, 10),
		want:  flagged{"a": "usage_double_counted"},
	}, {
		name:  "a silent layer of a reported call is no gap",
		tree:  agent("a", chat("outer", chat("c1").uses(100, 10)), chat("c2", chat("inner")).uses(100, 10)).uses(900, 90),
		total: tokens(200, 20),
		want:  flagged{"a": "usage_ambiguous"},
	}, {
		name:  "an unsampled call is a gap, and strips nothing",
		tree:  agent("a", chat("c").uses(100, 10), chat("unseen").uses(200, 20).unsampled()).uses(300, 30),
		total: tokens(300, 30),
		want:  flagged{"a": "usage_ambiguous, keeps 200/20"},
	}, {
		name:  "an outer layer keeps what the inner one missed",
		tree:  chat("outer", chat("inner").uses(100, 10)).uses(1300, 10),
		total: tokens(1300, 10),
		want:  flagged{"outer": "usage_ambiguous, keeps 1200/0"},
	}, {
		name:  "equal input with far more output means the calls were cut short",
		tree:  agent("a", chat("c").uses(100, 2)).uses(100, 70),
		total: tokens(100, 70),
		want:  flagged{"a": "usage_ambiguous, keeps 0/68"},
	}, {
		name:  "less than what is beneath is no excess",
		tree:  agent("a", chat("c1").uses(100, 10), chat("c2").uses(200, 20)).uses(200, 20),
		total: tokens(300, 30),
		want:  flagged{"a": "usage_double_counted"},
	}, {
		name:  "a bare total is compared with the sum",
		tree:  agent("a", chat("c").uses(100, 10)).with(attribute.Int("gen_ai.usage.total_tokens", 110)),
		total: tokens(100, 10),
		want:  flagged{"a": "usage_double_counted"},
	}, {
		name:  "a bare total beneath cannot replace input and output",
		tree:  agent("a", chat("c").with(attribute.Int("gen_ai.usage.total_tokens", 110))).uses(100, 10),
		total: tokens(100, 10),
		want:  flagged{"a": "usage_ambiguous, keeps 100/10"},
	}, {
		name: "calls without any usage are reported on the root",
		tree: plain("http", agent("a", chat("c"))),
		want: flagged{"http": "usage_missing"},
	}, {
		name: "unless they failed",
		tree: plain("http", chat("c1").failed(), chat("c2").set("error.type", "timeout")),
	}})
}

func TestNesting(t *testing.T) {
	runSpecs(t, []spec{{
		name:  "beneath a model call, all that is behind an agent is delegated",
		tree:  chat("c", agent("next", chat("c2").uses(200, 20))).uses(100, 10),
		total: tokens(300, 30),
	}, {
		name:  "a call above larger calls of its own scope has had its context reused",
		tree:  chat("first", chat("second").uses(200, 20)).uses(100, 10),
		total: tokens(300, 30),
	}, {
		name:  "above those of another scope it is in doubt",
		tree:  chat("first", chat("second").uses(200, 20).scope("client")).uses(100, 10),
		total: tokens(200, 20),
		want:  flagged{"first": "usage_ambiguous"},
	}, {
		name:  "a total of the calls that had ended is a repeat",
		tree:  agent("a", chat("c1").uses(100, 10).during(1, 2), chat("c2").uses(50, 5).during(2, 3), chat("c3").uses(900, 90).during(4, 9)).uses(150, 15).during(0, 5),
		total: tokens(1050, 105),
		want:  flagged{"a": "usage_double_counted"},
	}, {
		name:  "a total may leave out a tool's own usage",
		tree:  agent("a", chat("c1").uses(100, 10), chat("c2").uses(200, 20), tool("t").uses(900, 90)).uses(300, 30),
		total: tokens(1200, 120),
		want:  flagged{"a": "usage_double_counted"},
	}, {
		name:  "a little less than its calls is a rough total",
		tree:  agent("a", chat("c").uses(100, 20)).uses(95, 19),
		total: tokens(100, 20),
		want:  flagged{"a": "usage_double_counted"},
	}, {
		name:  "much less is in doubt",
		tree:  agent("a", plain("memory", chat("c").uses(2000, 300))).uses(800, 50),
		total: tokens(2000, 300),
		want:  flagged{"a": "usage_ambiguous"},
	}, {
		name:  "and is kept by an agent whose calls are all behind another",
		tree:  agent("a", agent("next", chat("c").uses(2000, 300))).uses(800, 50),
		total: tokens(2800, 350),
		want:  flagged{"a": "usage_ambiguous, keeps 800/50"},
	}, {
		name:  "a span that is no call takes nothing from the call above it",
		tree:  chat("chat m", plain("server").uses(100, 10)).uses(100, 10),
		total: tokens(100, 10),
		want:  flagged{"server": "usage_double_counted"},
	}, {
		name:  "nor does a tool with usage of its own",
		tree:  chat("chat m", tool("t").uses(30, 3)).uses(100, 10),
		total: tokens(130, 13),
	}, {
		name: "only the calls beneath a call say whether it is separate",
		tree: plain("root", chat("twin").uses(300, 30).response(longID).scope("client").during(1, 5),
			chat("c", chat("nested").uses(100, 10).response("other").during(2, 3)).uses(300, 30).response(longID).during(1, 6)).during(0, 9),
		total: tokens(400, 40),
		want:  flagged{"c": "usage_duplicate_call"},
	}, {
		name:  "a request that only counts tokens is not billed",
		tree:  plain("root", plain("count").with(operation("count_tokens")).uses(100, 0), chat("c").uses(100, 10)),
		total: tokens(100, 10),
		want:  flagged{"count": "usage_double_counted"},
	}})
}

func TestEachFigureByItself(t *testing.T) {
	call := func(name string) *tree { return chat(name).uses(100, 10) }
	runSpecs(t, []spec{{
		name:  "an agent keeps the cached tokens that its calls do not report",
		tree:  agent("a", call("c1").cached(30), call("c2")).uses(200, 20).cached(70),
		total: tokens(200, 20), cached: 70,
		want: flagged{"a": "usage_double_counted"},
	}, {
		name:  "and the cost of the calls that are not priced",
		tree:  agent("a", call("c1").costs(1), call("c2")).uses(200, 20).costs(3),
		total: tokens(200, 20), cost: 3,
		want: flagged{"a": "usage_double_counted"},
	}, {
		name:  "whatever delegated work reports",
		tree:  agent("a", call("c"), tool("t", chat("sub").uses(900, 90).cached(800))).uses(100, 10).cached(70),
		total: tokens(1000, 100), cached: 870,
		want: flagged{"a": "usage_double_counted"},
	}, {
		name:  "even if the total is a rough one",
		tree:  agent("a", call("c"), tool("t", chat("sub").uses(900, 90).cached(800))).uses(104, 10).cached(70),
		total: tokens(1000, 100), cached: 870,
		want: flagged{"a": "usage_double_counted"},
	}, {
		name:  "unless it takes that work in, with or without embeddings",
		tree:  agent("a", call("c"), tool("t", chat("sub").uses(90, 9).cached(80), embed("e").uses(5000, 0))).uses(190, 19).cached(150),
		total: tokens(5190, 19), cached: 150,
		want: flagged{"a": "usage_double_counted"},
	}, {
		name:  "a cost without tokens is a repeat too",
		tree:  agent("a", call("c1").costs(1), call("c2").costs(2)).costs(3),
		total: tokens(200, 20), cost: 3,
		want: flagged{"a": "usage_double_counted"},
	}, {
		name:  "a running total keeps no detail that its calls report",
		tree:  agent("a", call("c").cached(30)).uses(900, 90).cached(500).costs(4),
		total: tokens(100, 10), cached: 30, cost: 4,
		want: flagged{"a": "usage_ambiguous"},
	}, {
		name:  "two layers of one reply may differ in their input",
		tree:  chat("chat outer", call("chat inner").response("r")).uses(1300, 10).response("r").cached(1200),
		total: tokens(1300, 10), cached: 1200,
		want: flagged{"chat outer": "usage_double_counted"},
	}, {
		name:  "or the inner may leave out just the cache that it reports",
		tree:  chat("chat outer", call("chat inner").cached(30)).uses(130, 10),
		total: tokens(130, 10), cached: 30,
		want: flagged{"chat outer": "usage_double_counted"},
	}, {
		name:  "a total that adds up repeats adds up their details too",
		tree:  agent("a", call("c").costs(3).response(longID), call("replay").costs(3).response(longID)).uses(200, 20).costs(6),
		total: tokens(100, 10), cost: 3,
		want: flagged{"a": "usage_double_counted", "replay": "usage_duplicate_call"},
	}, {
		name:  "of twins, the one with more keeps all",
		tree:  plain("root", call("chat a").scope("x").during(2, 5), call("chat b").cached(40).costs(2).scope("y").during(1, 6)).during(0, 9),
		total: tokens(100, 10), cached: 40, cost: 2,
		want: flagged{"chat a": "usage_duplicate_call"},
	}, {
		name:  "or gets what the other has",
		tree:  plain("root", call("chat a").costs(2).scope("x").during(2, 5), call("chat b").cached(40).scope("y").during(1, 6)).during(0, 9),
		total: tokens(100, 10), cached: 40, cost: 2,
		want: flagged{"chat b": "usage_duplicate_call"},
	}})
}

func TestUnderstatedCounts(t *testing.T) {
	total := func(n int) attribute.KeyValue { return attribute.Int("gen_ai.usage.total_tokens", n) }
	reasoning := func(n int) attribute.KeyValue { return attribute.Int(reasoningKey, n) }
	whole := func(in, out int) flagged { return flagged{"c": fmt.Sprintf("usage_understated, keeps %d/%d", in, out)} }
	runSpecs(t, []spec{
		{name: "a cache above the input", tree: chat("c").uses(10, 5).cached(400), total: tokens(410, 5), cached: 400, want: whole(410, 5)},
		{name: "a cache that the total shows apart", tree: chat("c").uses(100, 5).cached(40).with(total(145)), total: tokens(140, 5), cached: 40, want: whole(140, 5)},
		{name: "a small cache proves nothing", tree: chat("c").uses(100, 5).cached(40).with(total(105)), total: tokens(100, 5), cached: 40},
		{
			name: "unless the emitter is known to leave it out", tree: chat("c").uses(100, 5).cached(40).scope("@traceloop/instrumentation-anthropic"),
			total: tokens(140, 5), cached: 40, want: whole(140, 5),
		},
		{name: "reasoning above the output", tree: chat("c").uses(100, 5).with(reasoning(50)), total: tokens(100, 55), want: whole(100, 55)},
		{
			name:  "reasoning that the emitter is known to leave out",
			tree:  chat("c").uses(100, 50).with(attribute.Int("gen_ai.usage.reasoning_tokens", 5)).scope("openlit.instrumentation.google_ai_studio"),
			total: tokens(100, 55), want: whole(100, 55),
		},
		{name: "reasoning that the total shows apart", tree: chat("c").uses(100, 50).with(reasoning(5), total(155)), total: tokens(100, 55), want: whole(100, 55)},
		{name: "a larger total on Gemini", tree: chat("c").uses(100, 5).model("gemini-2.5-pro").with(total(155)), total: tokens(100, 55), want: whole(100, 55)},
		{
			name: "but not for Claude on Vertex AI", tree: chat("c").uses(100, 5).model("claude-sonnet-4").set("gen_ai.provider.name", "gcp.vertex_ai").with(total(155)),
			total: tokens(100, 5), want: flagged{"c": "usage_ambiguous, keeps 100/5"},
		},
		{
			name: "a total that reasoning explains as well as the cache", tree: chat("c").uses(100, 50).cached(5).with(reasoning(5), total(155)),
			total: tokens(100, 55), cached: 5, want: whole(100, 55),
		},
		{
			name: "any other larger total is not guessed at", tree: chat("c").uses(100, 5).model("m").with(total(155)),
			total: tokens(100, 5), want: flagged{"c": "usage_ambiguous, keeps 100/5"},
		},
		{
			name: "a total of counts as they were written is a repeat", total: tokens(510, 15), cached: 400,
			tree: agent("a", chat("c").uses(10, 5).cached(400), chat("c2").uses(100, 10)).uses(110, 15),
			want: flagged{"a": "usage_double_counted", "c": "usage_understated, keeps 410/5"},
		},
	})
}

func TestCallsWithoutUsage(t *testing.T) {
	runSpecs(t, []spec{{
		name:  "one among others is reported on the root",
		tree:  plain("root", chat("c").uses(300, 10), chat("stream")),
		total: tokens(300, 10),
		want:  flagged{"root": "usage_missing"},
	}, {
		name:  "also beneath a total that leaves it out",
		tree:  plain("root", agent("a", chat("c").uses(300, 10), chat("stream")).uses(300, 10)),
		total: tokens(300, 10),
		want:  flagged{"root": "usage_missing", "a": "usage_double_counted"},
	}, {
		name:  "or above another reply",
		tree:  plain("root", chat("stream", chat("next").uses(300, 10).response(longID+"2")).response(longID)),
		total: tokens(300, 10),
		want:  flagged{"root": "usage_missing"},
	}, {
		name:  "an output without an input is no whole report",
		tree:  plain("root", chat("stream").with(attribute.Int(outputKey, 10))),
		total: tokens(0, 10),
		want:  flagged{"root": "usage_missing"},
	}, {
		name: "unless another layer has both",
		tree: plain("root", chat("chat a").with(attribute.Int(outputKey, 10)).response(longID).scope("x").during(2, 5),
			chat("chat b").uses(300, 10).response(longID).scope("y").during(1, 6)).during(0, 9),
		total: tokens(300, 10),
		want:  flagged{"chat a": "usage_duplicate_call"},
	}, {
		name:  "the span in which LlamaIndex builds a request is no call",
		tree:  plain("root", plain("OpenAI._prepare_chat_with_tools").set("openinference.span.kind", "LLM"), chat("OpenAI.achat").uses(100, 10)),
		total: tokens(100, 10),
	}, {
		name: "Logfire has a stream's usage beside the span that opens it",
		tree: plain("root", chat("Chat Completion with {request_data[model]!r}").scope("logfire.openai"),
			chat("streaming response from {request_data[model]!r} took {duration:.2f}s").scope("logfire.openai").uses(100, 10)),
		total: tokens(100, 10),
	}, {
		name: "a reply of Logfire's without usage is reported",
		tree: plain("root", chat("Chat Completion with {request_data[model]!r}").scope("logfire.openai").response(longID)),
		want: flagged{"root": "usage_missing"},
	}, {
		name: "and so is a stream that has none in either place",
		tree: plain("root", chat("Chat Completion with {request_data[model]!r}").scope("logfire.openai"),
			chat("streaming response from {request_data[model]!r} took {duration:.2f}s").scope("logfire.openai")),
		want: flagged{"root": "usage_missing"},
	}, {
		name:  "not where an agent has its tokens",
		tree:  plain("root", agent("a", chat("stream")).uses(300, 10)),
		total: tokens(300, 10),
	}, {
		name:  "or a twin",
		tree:  plain("root", chat("client").scope("x").during(2, 5), chat("framework").uses(300, 10).scope("y").during(1, 6)).during(0, 9),
		total: tokens(300, 10),
	}, {
		name:  "or a later request for the same reply",
		tree:  plain("root", chat("create").response(longID), plain("poll").with(operation("fetch_response")).uses(300, 10).response(longID)),
		total: tokens(300, 10),
	}, {
		name: "a model's name alone makes no call",
		tree: plain("root", plain("tts").model("voice"), plain("query").model("m"), plain("chat window")),
	}})
}

func TestACallWithoutUsageIsFlaggedItselfIfItsRootHasLeft(t *testing.T) {
	spans := plain("root", chat("stream").during(5, 6)).during(0, 2).spans()
	check(t, "flagged", flaggedIn(guarded(t, recorded.Player{}, spans)), flagged{"stream": "usage_missing"})
}

func TestEndOrder(t *testing.T) {
	runSpecs(t, []spec{{
		name:  "a parent that ends before its child",
		tree:  agent("a", chat("c").uses(100, 10).during(1, 9)).uses(100, 10).during(0, 2),
		total: tokens(100, 10),
		want:  flagged{"a": "usage_double_counted"},
	}, {
		name:  "a call beneath a span that has ended",
		tree:  agent("a", plain("dispatch", chat("c").uses(100, 10).during(3, 4)).during(1, 2)).uses(100, 10).during(0, 9),
		total: tokens(100, 10),
		want:  flagged{"a": "usage_double_counted"},
	}, {
		name:  "a call that begins after a carrier has ended is no part of it",
		tree:  plain("http", agent("a", chat("later").uses(100, 10).during(3, 4)).uses(100, 10).during(1, 2)).during(0, 9),
		total: tokens(200, 20),
	}, {
		name: "even beneath a span that was open then",
		tree: agent("top",
			agent("a", plain("job", chat("later").uses(100, 10).during(4, 5)).during(2, 6)).uses(100, 10).during(1, 3),
		).uses(200, 20).during(0, 9),
		total: tokens(200, 20),
		want:  flagged{"top": "usage_double_counted"},
	}, {
		name:  "or beside a silent call that was",
		tree:  agent("a", chat("stream").during(1, 6), chat("later").uses(100, 10).during(4, 5)).uses(100, 10).during(0, 3),
		total: tokens(200, 20),
	}, {
		name: "a model span that says so only at its end may still issue an id",
		tree: agent("a", chat("c").uses(1, 1).asks("search", "call_1").during(1, 2),
			chat("next").uses(1, 1).asks("search", "call_2").during(3, 6), tool("t").runs("search", "call_2").during(4, 5)).during(0, 9),
		total: tokens(2, 2),
	}, {
		name:  "a tool that ends before the call that asked for it",
		tree:  agent("a", chat("c").uses(1, 1).asks("search", "call_1").during(1, 5), tool("t").runs("search", "call_1").during(2, 3)).during(0, 9),
		total: tokens(1, 1),
	}, {
		name:  "the same, under a made-up id",
		tree:  agent("a", chat("c").uses(1, 1).asks("search", "call_1").during(1, 5), tool("t").runs("search", "job-7").during(2, 3)).during(0, 9),
		total: tokens(1, 1),
		want:  flagged{"t": "tool_call_id_local"},
	}, {
		name:  "a worker that runs after the root",
		tree:  agent("a", chat("c").uses(1, 1).asks("search", "call_1").during(1, 2), tool("t").runs("search", "job-7").during(5, 6)).during(0, 3),
		total: tokens(1, 1),
		want:  flagged{"t": "tool_call_id_local"},
	}}, flagUnverified)
}

func TestTwins(t *testing.T) {
	call := func(name, scope string, start, end int) *tree {
		return chat(name).uses(100, 10).scope(scope).during(start, end)
	}
	root := func(children ...*tree) *tree { return plain("root", children...).during(0, 99) }
	runSpecs(t, []spec{{
		name:  "the same response id",
		tree:  root(call("first", "x", 2, 8).response(longID), call("second", "x", 1, 9).response(longID)),
		total: tokens(100, 10),
		want:  flagged{"second": "usage_duplicate_call"},
	}, {
		name:  "different scopes, where one has no id",
		tree:  root(call("first", "x", 2, 8).response("r"), call("second", "y", 1, 9)),
		total: tokens(100, 10),
		want:  flagged{"second": "usage_duplicate_call"},
	}, {
		name:  "equal parallel calls of one scope are two calls",
		tree:  root(call("first", "x", 2, 8), call("second", "x", 1, 9)),
		total: tokens(200, 20),
	}, {
		name:  "so are calls with different response ids",
		tree:  root(call("first", "x", 2, 8).response("r1"), call("second", "y", 1, 9).response("r2")),
		total: tokens(200, 20),
	}, {
		name:  "or different models",
		tree:  root(call("first", "x", 2, 8).set("gen_ai.request.model", "a"), call("second", "y", 1, 9).set("gen_ai.request.model", "b")),
		total: tokens(200, 20),
	}, {
		name:  "or one scope and a short id, which may collide",
		tree:  root(call("first", "x", 2, 8).response("chatcmpl-42"), call("second", "x", 1, 9).response("chatcmpl-42")),
		total: tokens(200, 20),
	}, {
		name:  "a model's name may have a provider and a date",
		tree:  root(call("first", "x", 2, 8).model("openai/gpt-5"), call("second", "y", 1, 9).model("gpt-5-2026-08-07")),
		total: tokens(100, 10),
		want:  flagged{"second": "usage_duplicate_call"},
	}, {
		name:  "a long id is one reply at any time",
		tree:  root(call("first", "x", 1, 2).response(longID), call("second", "x", 50, 51).response(longID)),
		total: tokens(100, 10),
		want:  flagged{"second": "usage_duplicate_call"},
	}, {
		name: "also where only an outer layer has it",
		tree: root(chat("outer", call("inner", "y", 1, 2)).uses(100, 10).response(longID).during(1, 3),
			call("replay", "x", 50, 51).response(longID)),
		total: tokens(100, 10),
		want:  flagged{"outer": "usage_double_counted", "replay": "usage_duplicate_call"},
	}, {
		name:  "a step that hands a call's message on has not spent it again",
		tree:  root(call("call", "x", 1, 2), plain("step").uses(100, 10).scope("x").during(3, 4)),
		total: tokens(100, 10),
		want:  flagged{"step": "usage_duplicate_call"},
	}, {
		name: "nor have steps that end before the call, as in a stream",
		tree: root(call("chat a", "x", 1, 9), call("chat b", "x", 1, 10),
			plain("step").uses(100, 10).scope("x").during(2, 7), plain("next").uses(100, 10).scope("x").during(3, 8)),
		total: tokens(200, 20),
		want:  flagged{"step": "usage_duplicate_call", "next": "usage_duplicate_call"},
	}, {
		name:  "a step that was over before the call began has its own tokens",
		tree:  root(plain("step").uses(100, 10).scope("x").during(1, 2), call("call", "x", 3, 4)),
		total: tokens(200, 20),
	}, {
		name:  "a model's name may have a region and a maker before it",
		tree:  root(call("first", "x", 2, 8).model("us.anthropic.claude-sonnet-4-v1:0"), call("second", "y", 1, 9).model("claude-sonnet-4")),
		total: tokens(100, 10),
		want:  flagged{"second": "usage_duplicate_call"},
	}, {
		name:  "a twin has the tokens of a call without any, also for the spans above that",
		tree:  root(agent("a", chat("chat c").scope("x").during(2, 8)).uses(100, 10).during(1, 9), call("twin", "y", 3, 7)),
		total: tokens(100, 10),
		want:  flagged{"a": "usage_double_counted"},
	}, {
		name:  "whichever of the two ends first",
		tree:  root(agent("a", chat("chat c").scope("x").during(3, 7)).uses(100, 10).during(1, 9), call("twin", "y", 2, 8)),
		total: tokens(100, 10),
		want:  flagged{"a": "usage_double_counted"},
	}, {
		name:  "a call is not stripped for a parallel one that its inner layer overlaps",
		tree:  root(chat("chat a", chat("chat inner").scope("y").during(2, 8)).uses(98, 9).scope("x").during(1, 9), call("chat b", "x", 3, 5)),
		total: tokens(198, 19),
	}, {
		name:  "nor is an agent, though it is in doubt",
		tree:  root(agent("a", chat("chat c").scope("x").during(2, 8)).uses(98, 9).during(1, 9), call("other", "y", 3, 7)),
		total: tokens(198, 19),
		want:  flagged{"a": "usage_ambiguous, keeps 98/9"},
	}, {
		name:  "a step may copy a call that an inner layer keeps",
		tree:  root(chat("chat outer", call("chat inner", "y", 2, 3)).uses(100, 10).scope("x").during(1, 4), plain("step").uses(100, 10).scope("x").during(5, 6)),
		total: tokens(100, 10),
		want:  flagged{"chat outer": "usage_double_counted", "step": "usage_duplicate_call"},
	}, {
		name:  "the twin is in doubt if a span above that call has kept the tokens by then",
		tree:  root(agent("a", chat("chat c").scope("x").during(3, 6)).uses(100, 10).during(2, 7), call("twin", "y", 1, 9)),
		total: tokens(200, 20),
		want:  flagged{"twin": "usage_ambiguous, keeps 100/10"},
	}, {
		name:  "equal calls that do not overlap are two calls",
		tree:  root(call("first", "x", 1, 2), call("second", "y", 3, 4)),
		total: tokens(200, 20),
	}, {
		name:  "a call absorbs one twin from each scope",
		tree:  root(call("x1", "x", 1, 5), call("y1", "y", 1, 6), call("y2", "y", 1, 7), call("x2", "x", 1, 8), call("z1", "z", 1, 9)),
		total: tokens(200, 20),
		want:  flagged{"y1": "usage_duplicate_call", "x2": "usage_duplicate_call", "z1": "usage_duplicate_call"},
	}, {
		name:  "a stripped twin still counts for its ancestors",
		tree:  root(call("first", "x", 2, 7), agent("a", call("second", "y", 2, 8)).uses(100, 10).during(1, 9)),
		total: tokens(100, 10),
		want:  flagged{"second": "usage_duplicate_call", "a": "usage_double_counted"},
	}, {
		name:  "an ancestor of both counts the pair once",
		tree:  root(call("first", "x", 2, 7), call("second", "y", 2, 8), chat("stream").during(10, 11)).uses(150, 15),
		total: tokens(150, 15),
		want:  flagged{"second": "usage_duplicate_call", "root": "usage_ambiguous, keeps 50/5"},
	}})
}

func TestAccountings(t *testing.T) {
	// The agent reports 50/5 more than its own call, and nothing of the sub-agent.
	run := func() *tree {
		return agent("a", chat("c").uses(100, 10), tool("t", agent("sub").uses(30, 3))).uses(150, 15)
	}
	by := func(a genaiguard.Accounting, more ...genaiguard.Option) []genaiguard.Option {
		return append(more, genaiguard.WithAccounting(a))
	}
	runSpecs(t, []spec{{
		name: "ByEvidence", tree: run(), opts: by(genaiguard.ByEvidence),
		total: tokens(130, 13), want: flagged{"a": "usage_ambiguous"},
	}, {
		name: "LeafOnly", tree: run(), opts: by(genaiguard.LeafOnly),
		total: tokens(130, 13), want: flagged{"a": "usage_double_counted"},
	}, {
		name: "LeafOnly strips a separate call too", opts: by(genaiguard.LeafOnly),
		tree:  chat("first", chat("second").uses(200, 20).response("r2")).uses(100, 10).response("r1"),
		total: tokens(200, 20), want: flagged{"first": "usage_double_counted"},
	}, {
		name: "LeafOnly without structural usage leaves only leaf model calls", tree: run(),
		opts:  by(genaiguard.LeafOnly, genaiguard.WithAction(genaiguard.UsageOnStructuralSpan, genaiguard.Strip)),
		total: tokens(100, 10), want: flagged{"a": "usage_double_counted usage_on_structural_span", "sub": "usage_on_structural_span"},
	}, {
		name: "Remainder", tree: run(), opts: by(genaiguard.Remainder),
		total: tokens(180, 18), want: flagged{"a": "usage_ambiguous, keeps 50/5"},
	}, {
		name: "RootOnly", tree: plain("http", run()), opts: by(genaiguard.RootOnly),
		total: tokens(150, 15), want: flagged{"c": "usage_double_counted", "sub": "usage_double_counted"},
	}, {
		name: "RootOnly leaves calls with no carrier above", opts: by(genaiguard.RootOnly),
		tree:  plain("http", agent("a", chat("c1").uses(100, 10), chat("c2").uses(200, 20))),
		total: tokens(300, 30),
	}, {
		name: "RootOnly keeps what a twin elsewhere does not", opts: by(genaiguard.RootOnly),
		tree: plain("http", chat("twin").uses(100, 10).scope("client").during(2, 3),
			agent("a", chat("c1").uses(100, 10).during(1, 4), chat("c2").uses(200, 20).during(5, 6)).uses(300, 30).during(1, 7)).during(0, 9),
		total: tokens(300, 30), want: flagged{"c1": "usage_duplicate_call", "c2": "usage_double_counted", "a": "usage_ambiguous, keeps 200/20"},
	}, {
		name: "RootOnly with the top ending first", opts: by(genaiguard.RootOnly),
		tree:  agent("a", chat("c").uses(100, 10).during(1, 9)).uses(100, 10).during(0, 2),
		total: tokens(100, 10), want: flagged{"c": "usage_double_counted"},
	}})
}

func TestToolCallIDs(t *testing.T) {
	asked := func(requests ...string) *tree { return chat("c").uses(1, 1).asks(requests...) }
	one := tokens(1, 1)
	runSpecs(t, []spec{{
		name: "an id that the model issued joins",
		tree: agent("a", asked("search", "call_1"), tool("t").runs("search", "call_1")), total: one,
	}, {
		name:  "also when the model reuses it",
		tree:  agent("a", asked("search", "call_0"), tool("t1").runs("search", "call_0"), asked("fetch", "call_0"), tool("t2").runs("fetch", "call_0")),
		total: tokens(2, 2),
	}, {
		name: "no id is no fault",
		tree: agent("a", asked("search", "call_1"), tool("t1"), tool("t2").runs("search", "")), total: one,
	}, {
		name: "the outer of two spans for one execution is a duplicate",
		tree: agent("a", asked("search", "call_1"), tool("outer", plain("mcp", tool("inner").runs("search", "call_1"))).runs("search", "call_1")),
		want: flagged{"outer": "tool_call_id_duplicate"}, total: one,
	}, {
		name: "but not across an agent",
		tree: agent("a", asked("search", "call_0"),
			tool("outer", agent("sub", asked("search", "call_0"), tool("inner").runs("search", "call_0"))).runs("search", "call_0")),
		total: tokens(2, 2),
	}, {
		name: "known mints are local without any evidence",
		tree: agent("a", tool("adk").runs("x", "adk-1"), tool("pyd").runs("x", "pyd_ai_1"), tool("none").runs("x", "<not specified>"),
			tool("unknown").runs("x", "unknown"), tool("declared").runs("x", "7").set("genaiguard.tool_call.origin", "local")),
		want: flagged{"adk": "tool_call_id_local", "pyd": "tool_call_id_local", "none": "tool_call_id_local",
			"unknown": "tool_call_id_local", "declared": "tool_call_id_local"},
	}, {
		name: "unless the model's reply has them",
		tree: agent("a", asked("search", "adk-1"), tool("t").runs("search", "adk-1")), total: one,
	}, {
		name: "an id before any model call is orphaned",
		tree: agent("a", tool("t").runs("search", "call_1"), asked()),
		want: flagged{"t": "tool_call_id_orphaned"}, total: one,
	}, {
		name: "unless the trace began elsewhere",
		tree: plain("worker", tool("t").runs("search", "call_1")).calledRemotely(),
		want: flagged{"t": "tool_call_id_unverified"},
	}, {
		name: "or the agent's calls have no spans",
		tree: agent("a", tool("t").runs("search", "call_1")).uses(1, 1),
		want: flagged{"t": "tool_call_id_unverified"}, total: one,
	}, {
		name: "one earlier call without a list makes an id unverifiable",
		tree: agent("a", chat("quiet").uses(1, 1), asked("search", "call_1"), tool("t").runs("search", "job-7")),
		want: flagged{"t": "tool_call_id_unverified"}, total: tokens(2, 2),
	}, {
		name: "a failed call needs no list",
		tree: agent("a", chat("try").failed(), asked("search", "call_1"), tool("t").runs("search", "job-7")),
		want: flagged{"t": "tool_call_id_local"}, total: one,
	}, {
		name: "another agent's calls are no evidence",
		tree: agent("a", asked("search", "call_1"), agent("sub", tool("t").runs("search", "call_9"))),
		want: flagged{"t": "tool_call_id_unverified"}, total: one,
	}, {
		name: "a span's operation wins over its name",
		tree: agent("chat helper", asked("search", "call_1"), tool("t").runs("search", "job-7")),
		want: flagged{"t": "tool_call_id_local"}, total: one,
	}, {
		name: "a request without an id, answered under one, is local",
		tree: agent("a", asked("search", ""), tool("t").runs("search", "job-7")),
		want: flagged{"t": "tool_call_id_local"}, total: one,
	}, {
		name: "a request that is answered explains no second id",
		tree: agent("a", asked("search", "call_1"), tool("t1").runs("search", "call_1"), tool("t2").runs("search", "job-7")),
		want: flagged{"t2": "tool_call_id_orphaned"}, total: one,
	}, {
		name: "a thought signature is no part of an id",
		tree: agent("a", asked("search", "call_1"), tool("t").runs("search", "call_1__thought__QUJD")), total: one,
	}, {
		name: "an id that is the tool's name is local, even if the reply has it",
		tree: agent("a", asked("search", "search"), tool("t").runs("search", "search")),
		want: flagged{"t": "tool_call_id_local"}, total: one,
	}, {
		name: "a tool inside a call that lists no request is unverified",
		tree: agent("a", chat("loop", tool("t").runs("search", "call_1")).uses(1, 1).asks()),
		want: flagged{"t": "tool_call_id_unverified"}, total: one,
	}, {
		name: "of two scopes side by side, the later is a duplicate",
		tree: agent("a", asked("search", "call_1").during(1, 2), tool("t1").runs("search", "call_1").scope("x").during(4, 5),
			tool("t2").runs("search", "call_1").scope("y").during(3, 6)).during(0, 9),
		want: flagged{"t2": "tool_call_id_duplicate"}, total: one,
	}, {
		name:  "a second attempt is not",
		tree:  agent("a", asked("search", "call_1"), tool("t1").runs("search", "call_1").scope("x"), tool("t2").runs("search", "call_1").scope("y")),
		total: one,
	}, {
		name: "a sub-agent is one whatever its name",
		tree: agent("a", chat("quiet").uses(1, 1), agent("run", asked("search", "call_1"), tool("t").runs("search", "job-7"))),
		want: flagged{"t": "tool_call_id_local"}, total: tokens(2, 2),
	}, {
		name: "a tool that was never asked for is orphaned",
		tree: agent("a", asked("search", "call_1"), tool("t").runs("delete", "job-7")),
		want: flagged{"t": "tool_call_id_orphaned"}, total: one,
	}, {
		name: "an id in the text or the arguments was not issued",
		tree: agent("a",
			chat("c").uses(1, 1).set(messagesKey, `[{"role":"assistant","parts":[{"type":"text","content":"{\"id\":\"job-7\"} job-7"},`+
				`{"type":"tool_call","id":"job-77","name":"search","arguments":{"id":"job-7"}}]}]`),
			tool("t").runs("search", "job-7")),
		want: flagged{"t": "tool_call_id_local"}, total: one,
	}}, flagUnverified)
}

// Each form lists a request for "search" as call_1.
func TestFormsOfToolRequests(t *testing.T) {
	str, object := attribute.String, attribute.MapValue
	list := attribute.SliceValue
	const openAI = `"tool_calls":[{"id":"call_1","type":"function","function":{"name":"search","arguments":"{}"}}]`
	call := func() *tree { return chat("c").uses(1, 1) }
	forms := map[string]*tree{
		"parts":                        call().asks("search", "call_1"),
		"parts, as Python writes them": call().set(messagesKey, `[{"role": "assistant", "parts": [{"arguments": {}, "name": "search", "id": "call_1", "type": "tool_call"}]}]`),
		"parts, with an escape":        call().set(messagesKey, `[{"role":"assistant","parts":[{"type":"tool_call","name":"search","id":"call\u005f1"}]}]`),
		"parts, indented":              call().set(messagesKey, "[\n {\n  \"parts\" : [ { \"type\" : \"tool_call\", \"id\" : \"call_1\", \"name\" : \"search\" } ]\n }\n]\n"),
		"structured parts": call().with(attribute.KeyValue{Key: messagesKey, Value: list(object(
			attribute.KeyValue{Key: "parts", Value: list(object(str("type", "tool_call"), str("id", "call_1"), str("name", "search")))}))}),
		"OpenAI message": call().set(messagesKey, `[{"role":"assistant","content":null,`+openAI+`}]`),
		"OpenAI choice":  call().set(messagesKey, `[{"index":0,"message":{"role":"assistant",`+openAI+`},"delta":{"role":""}}]`),
		"choice event":   call().event("gen_ai.choice", str("message", `{`+openAI+`}`)),
		"Strands event":  call().event("gen_ai.choice", str("message", `[{"type":"toolUse","name":"search","toolUseId":"call_1"}]`)),
		"Bedrock event":  call().event("gen_ai.choice", str("message", `[{"text":"On it."},{"toolUse":{"name":"search","toolUseId":"call_1"}}]`)),
		"details event":  call().event("gen_ai.client.inference.operation.details", str(messagesKey, reply("", "search", "call_1"))),
		"OpenLLMetry":    call().set("gen_ai.completion.0.tool_calls.0.id", "call_1").set("gen_ai.completion.0.tool_calls.0.name", "search"),
		"OpenInference": call().set("llm.output_messages.0.message.tool_calls.0.tool_call.id", "call_1").
			set("llm.output_messages.0.message.tool_calls.0.tool_call.function.name", "search"),
		"Vercel":    call().set("ai.response.toolCalls", `[{"toolCallId":"call_1","toolName":"search"}]`),
		"Vertex":    call().set("gcp.vertex.agent.llm_response", `{"content":{"parts":[{"function_call":{"id":"call_1","name":"search"}}],"role":"model"}}`),
		"Sentry":    call().set("gen_ai.response.tool_calls", `[{"name":"search","args":{},"type":"tool_call","id":"call_1"}]`),
		"Responses": call().set("gen_ai.response.tool_calls", `[{"id":"fc_9","call_id":"call_1","name":"search"}]`),
		"LiveKit":   call().event("gen_ai.choice", attribute.StringSlice("tool_calls", []string{`{"function":{"name":"search"},"id":"call_1"}`})),
		"OpenLIT":   call().runs("fetch, search", "call_0, call_1"),
	}
	var specs []spec
	for name, form := range forms {
		specs = append(specs,
			spec{name: name + " joins", tree: agent("a", form, tool("t").runs("search", "call_1")), total: tokens(1, 1)},
			spec{name: name + " exposes a mint", tree: agent("a", form, tool("t").runs("search", "job-7")), total: tokens(1, 1),
				want: flagged{"t": "tool_call_id_local"}})
	}

	whole := reply("On it.", "search", "call_1")
	for name, form := range map[string]*tree{
		"cut JSON":                call().set(messagesKey, whole[:len(whole)-3]),
		"null":                    call().set(messagesKey, "null"),
		"no JSON":                 call().set(messagesKey, "On it."),
		"an empty string":         call().set(messagesKey, ""),
		"a number":                call().with(attribute.Int(messagesKey, 7)),
		"an unknown shape":        call().set(messagesKey, `[{"blocks":[{"kind":"invoke"}]}]`),
		"an unknown part":         call().set(messagesKey, `[{"role":"assistant","parts":[{"type":"tool_use","id":"call_1","name":"search"}]}]`),
		"a truncation mark":       call().set(messagesKey, whole).with(attribute.Bool("anthropic.content.truncated", true)),
		"a telling finish reason": call().asks().with(attribute.StringSlice("gen_ai.response.finish_reasons", []string{"tool_calls"})),
		"deep nesting":            call().set(messagesKey, strings.Repeat("[", 100_000)+strings.Repeat("]", 100_000)),
		"a huge reply":            call().set(messagesKey, reply(strings.Repeat("a", 50<<20), "search", "call_1")),
	} {
		specs = append(specs, spec{name: name + " is incomplete", tree: agent("a", form, tool("t").runs("search", "job-7")),
			total: tokens(1, 1), want: flagged{"t": "tool_call_id_unverified"}})
	}
	runSpecs(t, specs, flagUnverified)
}

// TestWhatIsWritten pins the stored format: every attribute of the span named "x".
func TestWhatIsWritten(t *testing.T) {
	type attrs = map[string]string
	const doubled, ambiguous = `["usage_double_counted"]`, `["usage_ambiguous"]`
	x := func(children ...*tree) *tree { return plain("x", children...) }
	under := func(children ...*tree) *tree { return plain("root", children...) }
	call := func() *tree { return chat("c").uses(100, 10) }
	tests := []struct {
		name string
		tree *tree
		opts []genaiguard.Option
		want attrs
	}{{
		name: "the whole family moves, but for the figures that no span beneath has",
		tree: under(x(call()).uses(100, 10).with(attribute.Int("gen_ai.usage.cache_read.input_tokens", 40),
			attribute.Int("llm.token_count.prompt", 100), attribute.Float64("gen_ai.usage.cost", 0.5)).
			set("langsmith.usage_metadata", "{}").set("other", "kept")),
		want: attrs{
			"app.aggregate.usage.input_tokens": "100", "app.aggregate.usage.output_tokens": "10",
			cacheKey: "40", "genaiguard.usage.own": "true", "app.aggregate.usage.llm.token_count.prompt": "100",
			"app.aggregate.usage.langsmith.usage_metadata": "{}",
			"gen_ai.usage.cost":                            "0.5", "other": "kept", violationsKey: doubled,
		},
	}, {
		name: "cost moves where a span beneath reports it",
		tree: under(x(call().with(attribute.Float64("llm.cost.total", 0.5))).uses(100, 10).with(attribute.Float64("operation.cost", 0.5))),
		opts: []genaiguard.Option{genaiguard.WithAggregatePrefix("gen_ai.aggregated_usage")},
		want: attrs{
			"gen_ai.aggregated_usage.input_tokens": "100", "gen_ai.aggregated_usage.output_tokens": "10",
			"gen_ai.aggregated_usage.operation.cost": "0.5", violationsKey: doubled,
		},
	}, {
		name: "a value that is already under the prefix is not overwritten",
		tree: under(x(call()).uses(100, 10).set("app.aggregate.usage.input_tokens", "mine")),
		want: attrs{
			"app.aggregate.usage.input_tokens": "mine", "app.aggregate.usage.gen_ai.usage.input_tokens": "100",
			"app.aggregate.usage.output_tokens": "10", violationsKey: doubled,
		},
	}, {
		name: "a stripped model call keeps zeros, and a twin names the span that kept its tokens",
		tree: under(call().scope("a").during(1, 5), chat("x").uses(100, 10).scope("b").during(1, 6)).during(0, 9),
		want: attrs{
			"gen_ai.operation.name": "chat", inputKey: "0", outputKey: "0", violationsKey: `["usage_duplicate_call"]`,
			"app.aggregate.usage.input_tokens": "100", "app.aggregate.usage.output_tokens": "10",
			"genaiguard.duplicate_of": "0000000000000002",
		},
	}, {
		name: "a call in another dialect gets the standard keys for its counts and its model",
		tree: under(x().set("openinference.span.kind", "LLM").set("llm.model_name", "m").with(attribute.Int("llm.token_count.prompt", 100))),
		want: attrs{
			"openinference.span.kind": "LLM", "llm.model_name": "m", "llm.token_count.prompt": "100",
			inputKey: "100", outputKey: "0", "gen_ai.request.model": "m",
		},
	}, {
		name: "an ambiguous span that keeps tokens says that they are its own",
		tree: x(call(), chat("stream")).uses(300, 30),
		want: attrs{
			"mlflow.chat.tokenUsage": `{"input_tokens":300,"output_tokens":30,"total_tokens":330,"cache_read_input_tokens":0,"cache_creation_input_tokens":0}`,
			inputKey:                 "200", outputKey: "20", violationsKey: ambiguous, "genaiguard.usage.own": "true",
			"app.aggregate.usage.input_tokens": "300", "app.aggregate.usage.output_tokens": "30",
			"genaiguard.unattributed.input_tokens": "200", "genaiguard.unattributed.output_tokens": "20",
			accountingKey: "ambiguous", "genaiguard.trace.input_tokens": "300", "genaiguard.trace.output_tokens": "30",
		},
	}, {
		name: "the root of an exact trace has its total",
		tree: x(agent("a", call()).uses(100, 10), embed("e").uses(7, 0)),
		want: attrs{accountingKey: "exact", "genaiguard.trace.input_tokens": "107", "genaiguard.trace.output_tokens": "10"},
	}, {
		name: "a root that ends first is partial",
		tree: x(call().during(1, 9)).during(0, 2),
		want: attrs{accountingKey: "partial"},
	}, {
		name: "a trace without usage has no summary",
		tree: x(tool("t")),
	}, {
		name: "another dialect gains the standard keys",
		tree: under(x().with(attribute.Float64("ai.usage.promptTokens", 100)).set("llm.usage.completion_tokens", "10")),
		want: attrs{"ai.usage.promptTokens": "100", "llm.usage.completion_tokens": "10", inputKey: "100", outputKey: "10"},
	}, {
		name: "a bare total gains nothing",
		tree: under(x().with(attribute.Int("llm.token_count.total", 110))),
		want: attrs{"llm.token_count.total": "110"},
	}, {
		name: "a bare total keeps its excess as one, and makes no exact summary",
		tree: x(call(), chat("stream")).with(attribute.Int("gen_ai.usage.total_tokens", 500)),
		want: attrs{
			"app.aggregate.usage.total_tokens": "500", "gen_ai.usage.total_tokens": "390",
			violationsKey: ambiguous, "genaiguard.usage.own": "true", accountingKey: "partial",
			"genaiguard.trace.input_tokens": "100", "genaiguard.trace.output_tokens": "10",
		},
	}, {
		name: "an invalid count is not overwritten, even if it is only flagged",
		tree: under(x().with(attribute.Int(inputKey, -1), attribute.Int("llm.token_count.prompt", 7))),
		opts: []genaiguard.Option{genaiguard.WithAction(genaiguard.UsageInvalid, genaiguard.Flag)},
		want: attrs{
			"app.aggregate.usage.input_tokens": "-1", "llm.token_count.prompt": "7", inputKey: "7", outputKey: "0",
			violationsKey: `["usage_invalid"]`,
		},
	}, {
		name: "an invalid count moves, and a valid one stays",
		tree: under(x().uses(-1, 10)),
		want: attrs{"app.aggregate.usage.input_tokens": "-1", outputKey: "10", violationsKey: `["usage_invalid"]`},
	}, {
		name: "an outer layer keeps no zeros, which would hide the inner one from some backends",
		tree: under(chat("x", call()).uses(100, 10)),
		want: attrs{
			"gen_ai.operation.name": "chat", violationsKey: doubled,
			"app.aggregate.usage.input_tokens": "100", "app.aggregate.usage.output_tokens": "10",
		},
	}, {
		name: "an inner layer gets the figures and the model that only the outer has",
		tree: under(chat("outer", chat("x").uses(100, 10)).uses(100, 10).cached(40).model("m").with(attribute.Float64("operation.cost", 0.5))),
		want: attrs{
			"gen_ai.operation.name": "chat", inputKey: "100", outputKey: "10", cacheKey: "40", "operation.cost": "0.5", "gen_ai.request.model": "m",
		},
	}, {
		name: "an understated count is made whole under every alias",
		tree: under(x().uses(10, 5).cached(400).with(attribute.Int("llm.token_count.prompt", 10))),
		want: attrs{
			inputKey: "410", "llm.token_count.prompt": "410", outputKey: "5", cacheKey: "400",
			"genaiguard.original.input_tokens": "10", violationsKey: `["usage_understated"]`,
		},
	}, {
		name: "usage inside a reply stays there, and zeros overrule it",
		tree: under(x(call()).set("genkit:metadata:subtype", "model").set("genkit:output", `{"usage":{"inputTokens":100,"outputTokens":10}}`)),
		want: attrs{
			"genkit:metadata:subtype": "model", "genkit:output": `{"usage":{"inputTokens":100,"outputTokens":10}}`,
			inputKey: "0", outputKey: "0", violationsKey: doubled,
		},
	}, {
		name: "a call that comes after its root has left carries its own total",
		tree: under(chat("x").uses(100, 10).during(5, 6)).during(0, 2),
		want: attrs{
			"gen_ai.operation.name": "chat", inputKey: "100", outputKey: "10",
			"genaiguard.trace.input_tokens": "100", "genaiguard.trace.output_tokens": "10",
		},
	}, {
		name: "a made-up id moves",
		tree: under(x().runs("search", "adk-1")),
		want: attrs{"gen_ai.tool.name": "search", "genaiguard.tool_call.original_id": "adk-1", violationsKey: `["tool_call_id_local"]`},
	}, {
		name: "an orphaned id stays",
		tree: under(x().runs("search", "call_1")),
		want: attrs{"gen_ai.tool.name": "search", toolIDKey: "call_1", violationsKey: `["tool_call_id_orphaned"]`},
	}, {
		name: "Observe changes none of the application's attributes",
		tree: under(x(call()).with(attribute.Int("llm.token_count.prompt", 100), attribute.Int("llm.token_count.completion", 10))),
		opts: []genaiguard.Option{genaiguard.WithMode(genaiguard.Observe)},
		want: attrs{"llm.token_count.prompt": "100", "llm.token_count.completion": "10", violationsKey: doubled},
	}, {
		name: "an ignored rule leaves no trace, whatever the mode",
		tree: under(x(call()).uses(100, 10)),
		opts: []genaiguard.Option{genaiguard.WithAction(genaiguard.UsageDoubleCounted, genaiguard.Ignore), genaiguard.WithMode(genaiguard.Strict)},
		want: attrs{inputKey: "100", outputKey: "10"},
	}, {
		name: "an echo of remote usage moves",
		tree: under(x().uses(100, 10)),
		opts: []genaiguard.Option{genaiguard.WithRemoteUsage(func(s sdktrace.ReadOnlySpan) bool { return s.Name() == "x" })},
		want: attrs{"app.aggregate.usage.input_tokens": "100", "app.aggregate.usage.output_tokens": "10", violationsKey: doubled},
	}}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			out := guarded(t, recorded.Player{}, test.tree.spans(), test.opts...)
			i := slices.IndexFunc(out, func(s genaiguard.Span) bool { return s.Name == "x" })
			check(t, "attributes", textOf(out[i].Attributes), test.want)
		})
	}
}

func TestASecondGuardDoesNotCountMLflowsSubtotal(t *testing.T) {
	spans := agent("a", chat("c").uses(100, 10).cached(40), chat("stream")).uses(300, 30).cached(40).spans()
	once := guarded(t, recorded.Player{}, spans)
	check(t, "plain sum", genaiguard.Audit(once).PlainSum, genaiguard.Usage{InputTokens: 300, OutputTokens: 30, CacheReadTokens: 40})
	check(t, "attributes", attributesByID(guarded(t, recorded.Player{}, once)), attributesByID(once))
}

func TestInvalidCounts(t *testing.T) {
	var specs []spec
	for _, value := range []attribute.Value{
		attribute.IntValue(-5), attribute.Int64Value(math.MaxInt64), attribute.Float64Value(1.5), attribute.Float64Value(math.NaN()),
		attribute.Float64Value(math.Inf(1)), attribute.StringValue("many"), attribute.StringValue("99999999999999999999"),
		attribute.BoolValue(true), attribute.IntSliceValue([]int{1}),
	} {
		specs = append(specs, spec{
			name:  value.String(),
			tree:  agent("a", chat("c").with(attribute.KeyValue{Key: inputKey, Value: value})).uses(100, 10),
			total: tokens(100, 10),
			want:  flagged{"c": "usage_invalid"},
		})
	}
	runSpecs(t, specs)
}
