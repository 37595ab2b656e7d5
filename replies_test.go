package genaiguard_test

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/internal/recorded"
)

// inTraces puts each tree in a trace of its own, and all spans in the order of their ends.
func inTraces(trees ...*tree) (spans []genaiguard.Span) {
	for i, tree := range trees {
		for _, s := range tree.spans() {
			s.TraceID = trace.TraceID{1, byte(i >> 8), byte(i)}
			s.SpanID[0], s.SpanID[1] = byte(i>>8), byte(i)
			if s.ParentID.IsValid() {
				s.ParentID[0], s.ParentID[1] = byte(i>>8), byte(i)
			}
			spans = append(spans, s)
		}
	}
	slices.SortStableFunc(spans, func(a, b genaiguard.Span) int { return a.End.Compare(b.End) })
	return spans
}

func checkEveryWay(t *testing.T, spans []genaiguard.Span, want genaiguard.Usage) {
	t.Helper()
	live := guarded(t, recorded.Player{}, spans)
	check(t, "live", sum(live), want)
	check(t, "live: trace totals", sumOfTraceTotals(live), want)
	check(t, "flushed", sum(guarded(t, recorded.Player{FlushEach: true}, spans)), want)
	check(t, "a second guard", sum(guarded(t, recorded.Player{}, live)), want)
	check(t, "audit", countsOf(genaiguard.Audit(spans).Counted), want)
	check(t, "an audit of the output", countsOf(genaiguard.Audit(live).Counted), want)
	check(t, "arriving", sum(arrivePromptly(t, spans)), want)
}

func TestOneReplyInSeveralTraces(t *testing.T) {
	call := func(scope string, start, end int) *tree {
		return chat("c").uses(100, 10).model("m").scope(scope).during(start, end)
	}
	once, twice := tokens(100, 10), tokens(200, 20)
	for name, test := range map[string]struct {
		trees []*tree
		want  genaiguard.Usage
	}{
		"a long id, at any time":           {[]*tree{call("x", 1, 2).response(longID), call("x", 500, 501).response(longID)}, once},
		"a long id with another input":     {[]*tree{call("x", 1, 2).response(longID), chat("c").uses(7, 10).response(longID).during(5, 6)}, tokens(107, 20)},
		"one layer inside the other":       {[]*tree{call("x", 1, 9), call("y", 2, 8)}, once},
		"three layers":                     {[]*tree{call("x", 1, 9), call("y", 2, 8), call("z", 3, 7)}, once},
		"a mere overlap":                   {[]*tree{call("x", 1, 5), call("y", 2, 8)}, twice},
		"an overlap with one short id":     {[]*tree{call("x", 1, 5).response("r"), call("y", 2, 8).response("r")}, once},
		"different ids":                    {[]*tree{call("x", 1, 9).response("r1"), call("y", 2, 8).response("r2")}, twice},
		"one scope":                        {[]*tree{call("x", 1, 9), call("x", 2, 8)}, twice},
		"a session that is exported again": {[]*tree{call("x", 1, 9), call("x", 1, 9)}, once},
		"no output": {
			[]*tree{embed("e").uses(7, 0).scope("x").during(1, 9), embed("e").uses(7, 0).scope("y").during(2, 8)}, tokens(14, 0),
		},
		"an agent above the later": {[]*tree{agent("a", call("x", 2, 8)).uses(100, 10).during(1, 9), call("y", 3, 7)}, once},
		"one that is not exported": {[]*tree{call("x", 1, 9).response(longID), call("y", 2, 8).response(longID).unsampled()}, once},
	} {
		t.Run(name, func(t *testing.T) {
			spans := inTraces(test.trees...)
			if name == "one that is not exported" {
				check(t, "live", sum(guarded(t, recorded.Player{}, spans)), test.want)
				return
			}
			checkEveryWay(t, spans, test.want)
		})
	}

	t.Run("layers in two processes", func(t *testing.T) {
		spans := inTraces(call("x", 1, 9), call("y", 2, 8))
		spans[0].Resource = resource.NewSchemaless(attribute.String("service.name", "other"))
		check(t, "audit", genaiguard.Audit(spans).Counted, twice)
	})
}

func TestHonestFanOutsAreNeverMerged(t *testing.T) {
	const calls = 64
	for ids, idOf := range map[string]func(int) string{
		"unique":      func(i int) string { return fmt.Sprint(longID, i) },
		"three-digit": func(i int) string { return fmt.Sprint("chatcmpl-", 100+i%7) },
		"no":          func(int) string { return "" },
	} {
		for _, scopes := range [][]string{{"x"}, {"x", "y"}} {
			var trees []*tree
			for i := range calls {
				for layer, scope := range scopes {
					trees = append(trees, chat("c").uses(500, 1).model("m").scope(scope).response(idOf(i)).during(2+2*i+layer, 1000+3*(i*37%calls)-layer))
				}
			}
			name := fmt.Sprintf("%s ids, %d layers, ", ids, len(scopes))
			t.Run(name+"one trace", func(t *testing.T) {
				checkEveryWay(t, plain("root", trees...).during(0, 2000).spans(), tokens(500*calls, calls))
			})
			t.Run(name+"many traces", func(t *testing.T) { checkEveryWay(t, inTraces(trees...), tokens(500*calls, calls)) })
		}
	}
}

func TestAGatewayWithAnotherClock(t *testing.T) {
	for _, id := range []string{longID, ""} {
		for _, skew := range []time.Duration{50 * time.Millisecond, time.Second, 5 * time.Second, -50 * time.Millisecond, -time.Second, -5 * time.Second} {
			spans := chat("client", chat("gateway").uses(100, 10).response(id).scope("gateway")).uses(100, 10).response(id).spans()
			gateway := &spans[0]
			gateway.Start, gateway.End = gateway.Start.Add(skew), gateway.End.Add(skew)
			gateway.Resource = resource.NewSchemaless(attribute.String("service.name", "gateway"))
			for _, gateway.RemoteParent = range []bool{false, true} {
				total, err := genaiguard.Audit(spans).Total()
				must(t, err)
				check(t, fmt.Sprint("audit at ", skew), total, tokens(100, 10))
				check(t, fmt.Sprint("gateway first at ", skew), sum(arrivePromptly(t, spans)), tokens(100, 10))
				check(t, fmt.Sprint("client first at ", skew), sum(arrivePromptly(t, []genaiguard.Span{spans[1], spans[0]})), tokens(100, 10))
			}
		}
	}
}

func TestRepliesAreRememberedForAnHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		for _, pause := range []time.Duration{0, 59 * time.Minute, 2 * time.Minute} {
			advance(pause)
			r.run(background, "chat c", append(usage(100, 10), attribute.String("gen_ai.response.id", longID))...)
		}
		check(t, "total", sum(exported(r.sink)), tokens(200, 20))
	})
}

func TestAStepThatLeftWithACopyCountsForOneCall(t *testing.T) {
	call := func(end int) *tree { return chat("c").uses(100, 10).during(1, end) }
	checkEveryWay(t, plain("root", call(8), call(9), plain("step").uses(100, 10).during(2, 7)).during(0, 99).spans(), tokens(200, 20))
}

func TestADetailThatOnlyLaterTwinsHaveCountsOnce(t *testing.T) {
	layers := func(id string) []*tree {
		call := func(scope string, start, end int) *tree {
			return chat("c").uses(100, 10).response(id).scope(scope).during(start, end)
		}
		return []*tree{call("x", 3, 7), call("y", 2, 8).cached(40), call("z", 1, 9).cached(40)}
	}
	for _, id := range []string{"", longID} {
		for where, spans := range map[string][]genaiguard.Span{
			"one trace": plain("root", layers(id)...).during(0, 99).spans(), "three traces": inTraces(layers(id)...),
		} {
			for how, out := range map[string][]genaiguard.Span{
				"arriving":               arrivePromptly(t, spans),
				"restored":               arriveWithRestarts(t, spans, false),
				"restored, newest first": arriveWithRestarts(t, spans, true),
			} {
				check(t, fmt.Sprintf("%s, %s, id %q", where, how, id), spendingOn(out), spending{100, 10, 40, 0})
			}
		}
	}
}

func TestLayersThatDifferInWhatTheyInclude(t *testing.T) {
	for name, test := range map[string]struct {
		whole, short func(*tree) *tree
		want         genaiguard.Usage
	}{
		"both have the cache": {
			func(c *tree) *tree { return c.uses(1300, 10).cached(300) }, func(c *tree) *tree { return c.uses(1000, 10).cached(300) }, tokens(1300, 10),
		},
		"only the whole one has it": {
			func(c *tree) *tree { return c.uses(1300, 10).cached(300) }, func(c *tree) *tree { return c.uses(1000, 10) }, tokens(1300, 10),
		},
		"only the short one has it": {
			func(c *tree) *tree { return c.uses(1300, 10) }, func(c *tree) *tree { return c.uses(1000, 10).cached(300) }, tokens(1300, 10),
		},
		"only the short one has the reasoning": {
			func(c *tree) *tree { return c.uses(100, 70) }, func(c *tree) *tree { return c.uses(100, 50).with(attribute.Int(reasoningKey, 20)) }, tokens(100, 70),
		},
		"reasoning": {
			func(c *tree) *tree { return c.uses(100, 110).with(attribute.Int(reasoningKey, 100)) }, func(c *tree) *tree { return c.uses(100, 10) }, tokens(100, 110),
		},
	} {
		for _, wholeEnd := range []int{7, 9} {
			t.Run(fmt.Sprint(name, ", ending at ", wholeEnd), func(t *testing.T) {
				layers := []*tree{test.whole(chat("c").scope("x").during(10-wholeEnd, wholeEnd)), test.short(chat("c").scope("y").during(2, 8))}
				checkEveryWay(t, plain("root", layers...).during(0, 99).spans(), test.want)
				checkEveryWay(t, inTraces(layers...), test.want)
			})
		}
	}
}

func TestAReplayCountsOnceInAnyLayers(t *testing.T) {
	call := func(scope string, start, end int, children ...*tree) *tree {
		return chat("chat m", children...).uses(100, 10).scope(scope).during(start, end)
	}
	priced := func(n *tree) *tree { return n.cached(20).costs(1) }
	for name, run := range map[string]func(at int) *tree{
		"only the outer layer has the id": func(at int) *tree { return priced(call("x", at+1, at+9, call("y", at+2, at+8))).response(longID) },
		"both have it": func(at int) *tree {
			return priced(call("x", at+1, at+9, call("y", at+2, at+8).response(longID))).response(longID)
		},
		"the later twin has it": func(at int) *tree {
			return plain("root", priced(call("x", at+1, at+9)).response(longID), call("y", at+2, at+8)).during(at, at+10)
		},
		"the earlier twin has it": func(at int) *tree {
			return plain("root", priced(call("x", at+1, at+9)), call("y", at+2, at+8).response(longID)).during(at, at+10)
		},
		"only an agent has the details": func(at int) *tree {
			return priced(agent("a", call("x", at+2, at+8).response(longID)).uses(100, 10).during(at+1, at+9))
		},
	} {
		t.Run(name, func(t *testing.T) {
			spans, want := inTraces(run(1), run(100)), spending{100, 10, 20, 1}
			live := guarded(t, recorded.Player{}, spans)
			check(t, "live", spendingOn(live), want)
			check(t, "in doubt", saysInDoubt(live), false)
			check(t, "a second guard", spendingOn(guarded(t, recorded.Player{}, live)), want)
			check(t, "audit", spendingOn(applied(spans, genaiguard.Audit(spans).Edits)), want)
			for how, out := range map[string][]genaiguard.Span{"flushed": guarded(t, recorded.Player{FlushEach: true}, spans), "restored": arriveWithRestarts(t, spans, false)} {
				check(t, how+": right or in doubt", spendingOn(out) == want || saysInDoubt(out), true)
				checkBounds(t, how, genaiguard.Audit(out).Totals, want.counts(), false)
			}
		})
	}
}

func TestAFanOutTimedInMillisecondsIsNoExportedSession(t *testing.T) {
	var trees []*tree
	for i := range 64 {
		trees = append(trees, chat("c").uses(100, 1).model("m").during(1, 2+(i+3)/4))
	}
	check(t, "total", genaiguard.Audit(inTraces(trees...)).Counted, tokens(6400, 64))
}

func TestAuditFindsTheTokensOfACallInALaterTrace(t *testing.T) {
	spans := inTraces(chat("c").scope("x").response(longID).during(1, 9), chat("c").uses(100, 10).scope("y").response(longID).during(2, 8))
	total, err := genaiguard.Audit(spans).Total()
	must(t, err)
	check(t, "total", total, tokens(100, 10))
}

func TestLayersWithOneTimestampAreNoReplay(t *testing.T) {
	call := func(scope string, children ...*tree) *tree {
		return chat("c", children...).uses(100, 10).scope(scope).during(5, 5)
	}
	spans := plain("root", call("x", call("y")).response(longID), call("z").response(longID)).during(0, 9).spans()
	for _, order := range [][]int{{0, 2, 1, 3}, {2, 0, 1, 3}, {0, 1, 2, 3}} {
		var arriving []genaiguard.Span
		for _, i := range order {
			arriving = append(arriving, spans[i])
		}
		check(t, fmt.Sprint("arriving as ", order), sum(arrivePromptly(t, arriving)), tokens(100, 10))
		check(t, fmt.Sprint("doubt as ", order), saysInDoubt(arrivePromptly(t, arriving)), false)
	}
}

func TestNestedLayersWithOneLongIDKeepTheTokensOnce(t *testing.T) {
	for name, inner := range map[string]*tree{"a call": chat("inner"), "a server's span": plain("inner")} {
		spans := plain("root", chat("chat outer", inner.uses(100, 10).response(longID).scope("y")).uses(100, 10).response(longID)).spans()
		t.Run(name, func(t *testing.T) {
			checkEveryWay(t, spans, tokens(100, 10))
			check(t, "RootOnly", sum(guarded(t, recorded.Player{}, spans, genaiguard.WithAccounting(genaiguard.RootOnly))), tokens(100, 10))
		})
	}
}

func TestEqualCallsInLayersStayApart(t *testing.T) {
	layered := func(id string, start, outerEnd, innerEnd int) *tree {
		return chat("chat outer", chat("chat inner").uses(100, 1).scope("y").during(start+1, innerEnd)).
			uses(100, 1).scope("x").response(id).during(start, outerEnd)
	}
	root := func(start int, calls ...*tree) *tree { return plain("root", calls...).during(start, start+90) }
	t.Run("when the outer layers end first", func(t *testing.T) {
		checkEveryWay(t, root(0, layered(longID+"1", 1, 30, 31), layered(longID+"2", 3, 60, 61)).spans(), tokens(200, 2))
	})
	t.Run("beside a replay", func(t *testing.T) {
		replay := chat("chat cached").uses(100, 1).scope("x").response(longID).during(105, 106)
		checkEveryWay(t, inTraces(root(0, layered(longID, 1, 9, 8)), root(100, layered(longID+"2", 101, 120, 119), replay)), tokens(200, 2))
	})
}

func TestAReplyThatAGatewayHasInItsOwnTrace(t *testing.T) {
	spans := inTraces(chat("gateway").uses(100, 10).scope("gateway").response(longID).during(1, 2),
		agent("a", chat("outer", chat("inner").uses(100, 10).cached(80).scope("y")).uses(100, 10).response(longID)).uses(100, 10).costs(3).during(7, 9))
	spans[0].Resource = resource.NewSchemaless(attribute.String("service.name", "gateway"))
	check(t, "audit", spendingOn(applied(spans, genaiguard.Audit(spans).Edits)), spending{100, 10, 80, 3})
}

func TestACallWithoutUsageMayGetItFromALayerThatArrivesLater(t *testing.T) {
	spans := agent("a", chat("client", chat("gateway").uses(100, 10).scope("gateway"))).spans()
	out := arrivePromptly(t, []genaiguard.Span{spans[1], spans[0], spans[2]})
	check(t, "total", sum(out), tokens(100, 10))
	check(t, "in doubt", saysInDoubt(out), false)
}

func TestAReplayOfAReplyThatWasNotExportedIsExportedOnce(t *testing.T) {
	run := func(at int) *tree {
		return plain("root", chat("chat a").uses(100, 10).scope("x").response(longID).during(at+1, at+9),
			chat("chat b").uses(100, 10).scope("y").during(at+2, at+8)).during(at, at+10)
	}
	first := run(0).unsampled()
	for _, call := range first.children {
		call.unsampled()
	}
	option, read := metered(t)
	check(t, "exported", sum(guarded(t, recorded.Player{}, inTraces(first, run(100), run(200)), option)), tokens(100, 10))
	check(t, "counted", read("genaiguard.usage.input"), map[string]float64{"genaiguard.usage.input_tokens": 100})
}

func TestATwinWithoutUsageDoesNotMakeUpForAMissingInput(t *testing.T) {
	for _, end := range []int{7, 9} {
		outputOnly := chat("chat a").with(attribute.Int(outputKey, 10)).scope("x").during(10-end, end)
		spans := plain("root", outputOnly, chat("chat b").scope("y").during(2, 8)).during(0, 99).spans()
		check(t, fmt.Sprint("flagged when it ends at ", end), flaggedIn(guarded(t, recorded.Player{}, spans)), flagged{"root": "usage_missing"})
	}
}
