package genaiguard_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/internal/recorded"
)

// Each tree is played with a flush after every span.
func TestEarlyRelease(t *testing.T) {
	for _, s := range []spec{{
		name: "a span above an open call of its own leaves the tokens to its calls",
		tree: agent("a", plain("step", chat("c1").uses(100, 10).during(2, 3), chat("c2").uses(200, 20).during(4, 7)).during(1, 8)).
			uses(300, 30).during(0, 5),
		total: tokens(300, 30),
		want:  flagged{"a": "usage_double_counted"},
	}, {
		name:  "whatever the call's name",
		tree:  agent("a", chat("POST /v1/messages").uses(100, 10).during(1, 7)).uses(100, 10).during(0, 5),
		total: tokens(100, 10),
		want:  flagged{"a": "usage_double_counted"},
	}, {
		name:  "and the cost",
		tree:  agent("a", chat("c1").uses(100, 10).costs(1).during(1, 2), chat("c2").uses(200, 20).costs(2).during(3, 7)).uses(300, 30).costs(3).during(0, 5),
		total: tokens(300, 30), cost: 3,
		want: flagged{"a": "usage_double_counted"},
	}, {
		name:  "the last call gets the figures that only the span above had",
		tree:  agent("a", chat("c1").uses(100, 10).costs(1).during(1, 2), chat("c2").uses(200, 20).during(3, 7)).uses(300, 30).costs(3).cached(50).during(0, 5),
		total: tokens(300, 30), cost: 3, cached: 50,
		want: flagged{"a": "usage_double_counted"},
	}, {
		name:  "and the excess, in doubt, if it ends without usage",
		tree:  agent("a", chat("c1").uses(100, 10).during(1, 2), chat("stream").during(3, 7)).uses(300, 30).during(0, 5),
		total: tokens(300, 30),
		want:  flagged{"a": "usage_double_counted", "stream": "usage_ambiguous, keeps 200/20"},
	}, {
		name:  "a running total is not counted, and the call says so",
		tree:  agent("a", chat("c").uses(100, 10).during(1, 7)).uses(900, 90).during(0, 5),
		total: tokens(100, 10),
		want:  flagged{"a": "usage_double_counted", "c": "usage_ambiguous, keeps 100/10"},
	}, {
		name:  "an open plain span changes nothing",
		tree:  agent("a", chat("c").uses(100, 10).during(1, 2), plain("GET").during(1, 9)).uses(900, 90).during(0, 5),
		total: tokens(100, 10),
		want:  flagged{"a": "usage_ambiguous"},
	}, {
		name:  "nor is it cause for alarm",
		tree:  plain("root", chat("c", plain("POST").during(2, 5)).uses(100, 10).during(1, 3)).during(0, 9),
		total: tokens(100, 10),
	}, {
		name:  "an agent keeps its tokens if the open calls are behind a tool",
		tree:  agent("a", tool("t", chat("sub").uses(50, 5).during(2, 7)).during(1, 8)).uses(100, 10).during(0, 5),
		total: tokens(150, 15),
		want:  flagged{"sub": "usage_ambiguous, keeps 50/5"},
	}, {
		name:  "a call that begins afterwards is no part of it",
		tree:  plain("a", plain("job", chat("later").uses(50, 5).during(6, 7)).during(1, 8)).uses(100, 10).during(0, 5),
		total: tokens(150, 15),
	}, {
		name:  "what an outer layer leaves with is a credit",
		tree:  chat("outer", chat("inner").uses(100, 70).during(1, 8)).uses(100, 1).during(0, 5),
		total: tokens(100, 70),
		want:  flagged{"inner": "usage_double_counted, keeps 0/69"},
	}, {
		name: "tokens that passed as credit count once for the spans above",
		tree: agent("a", chat("outer", chat("inner").uses(100, 10).during(2, 4)).uses(100, 10).during(1, 3), chat("silent").during(5, 6)).
			uses(150, 15).during(0, 9),
		total: tokens(150, 15),
		want:  flagged{"a": "usage_ambiguous, keeps 50/5", "inner": "usage_double_counted"},
	}, {
		name:  "a span that is no call leaves its tokens to the open call above it",
		tree:  chat("c", plain("server").uses(100, 10)).uses(100, 10),
		total: tokens(100, 10),
		want:  flagged{"server": "usage_double_counted"},
	}, {
		name:  "which gets them if it reports none",
		tree:  chat("c", plain("server").uses(100, 10)),
		total: tokens(100, 10),
		want:  flagged{"server": "usage_double_counted", "c": "usage_ambiguous, keeps 100/10"},
	}, {
		name:  "a live plain span lets no made-up id out",
		tree:  agent("a", chat("c").asks("search", "call_1").uses(1, 1), plain("queue", tool("t").runs("search", "job-7"))),
		total: tokens(1, 1),
		want:  flagged{"t": "tool_call_id_local"},
	}, {
		name: "an id is unverified while a call is open, unless it is known to be made up",
		tree: agent("a", chat("c").asks("search", "call_1").uses(1, 1).during(1, 8),
			tool("t").runs("search", "job-7").during(2, 3), tool("adk").runs("search", "adk-1").during(4, 5)).during(0, 9),
		total: tokens(1, 1),
		want:  flagged{"t": "tool_call_id_unverified", "adk": "tool_call_id_local"},
	}} {
		t.Run(s.name, func(t *testing.T) {
			out := guarded(t, recorded.Player{FlushEach: true}, s.tree.spans(), flagUnverified)
			check(t, "flagged", flaggedIn(out), s.want)
			check(t, "figures", spendingOn(out), spending{s.total.InputTokens, s.total.OutputTokens, s.cached, s.cost})
			check(t, "trace totals", sumOfTraceTotals(out), s.total)
			check(t, "total after an audit", countsOf(genaiguard.Audit(out).Counted), s.total)
		})
	}
}

func TestAtShutdownOpenCallsWillNotReport(t *testing.T) {
	r := newRig(t)
	ctx, parent := r.start(background, "invoke_agent a", usage(300, 30)...)
	r.run(ctx, "chat c1", usage(100, 10)...)
	r.start(ctx, "chat c2")
	parent.End()
	must(t, r.provider.Shutdown(background))
	check(t, "flagged", flaggedIn(exported(r.sink)), flagged{"invoke_agent a": "usage_ambiguous, keeps 200/20"})
}

func TestAPlainChildThatOutlivesTheHoldDoesNotCountASessionTotal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		ctx, parent := r.start(background, "invoke_agent a", usage(50_000, 4000)...)
		r.run(ctx, "chat c", usage(1000, 100)...)
		r.start(ctx, "connection")
		parent.End()
		advance(time.Minute)
		check(t, "spans", len(r.left()), 2)
		check(t, "total", sum(exported(r.sink)), tokens(1000, 100))
	})
}

func TestATraceWhoseCallNeverReportsIsNotExact(t *testing.T) {
	r := newRig(t)
	r.heldPair()
	must(t, r.provider.ForceFlush(background))
	out := exported(r.sink)
	check(t, "summary", valueOf(out[0].Attributes, accountingKey).AsString(), "partial")
	report := genaiguard.Audit(out)
	check(t, "an audit is in doubt", report.Ambiguous, true)
	checkBounds(t, "audit", report.Totals, tokens(100, 10), false)
}
