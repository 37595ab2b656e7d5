package genaiguardprocessor

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/genaiguard/genaiguard"
)

var ambiguous = []string{genaiguard.UsageAmbiguous.String()}

func TestAFullBufferReleasesTheOldestTraceFlagged(t *testing.T) {
	for _, yaml := range []string{"max_buffered_spans: 3", "max_buffered_bytes: 35000"} {
		synctest.Test(t, func(t *testing.T) {
			h := start(t, yaml)
			send := func(s testSpan) {
				s.content = strings.Repeat("x", 10_000)
				h.send(s)
				pass(time.Second)
			}
			send(agent(1, 300))
			send(agent(2, 100))
			send(agent(3, 100))
			equal(t, yaml+": within the limit", h.output().SpanCount(), 0)
			send(agent(4, 100))
			equal(t, yaml+": past it", h.delivered(), map[string]int{"invoke_agent": 1})
			equal(t, yaml+": flags", h.violations("invoke_agent"), ambiguous)
			equal(t, yaml+": released", h.metric("released_spans", "buffer_full"), 1)

			send(chat(1, 3, 1, 300))
			h.shutdown()
			equal(t, yaml+": sum", plainSum(h.output()), [2]int64{600, 60})
		})
	}
}

func TestALimitNeverPartsABatch(t *testing.T) {
	h := start(t, "{max_buffered_spans: 1, max_buffered_bytes: 1, max_remembered_spans: 1}")
	h.send(agent(1, 300), agent(2, 100), chat(1, 2, 1, 100), chat(2, 2, 1, 100), chat(1, 3, 1, 200))
	equal(t, "sum", plainSum(h.output()), [2]int64{400, 40})
	equal(t, "remembered", h.metric("remembered_spans", ""), 0)
}

func TestAForgottenTraceIsFlaggedAndNoOtherIs(t *testing.T) {
	for reason, c := range map[string]struct {
		yaml   string
		forget func(*harness)
	}{
		"expired": {"", func(*harness) { pass(61 * time.Minute) }},
		"memory_full": {"max_remembered_spans: 20", func(h *harness) {
			pass(untilQuiet)
			spans := []testSpan{chat(7, 2, 0, 10)}
			for i := range uint64(16) {
				spans = append(spans, plain(7, 3+i, 2))
			}
			h.send(spans...)
			pass(untilQuiet)
		}},
		"trace_too_large": {"", func(h *harness) {
			spans := make([]testSpan, maxTraceSpans)
			for i := range spans {
				spans[i] = plain(1, uint64(i+10), 1)
			}
			h.send(spans...)
			h.discardOutput()
		}},
	} {
		for name, order := range map[string][2]testSpan{
			"late parent": {chat(1, 2, 1, 100), agent(1, 100)},
			"late child":  {agent(1, 100), chat(1, 2, 1, 100)},
		} {
			t.Run(reason+"/"+name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					h := start(t, c.yaml)
					h.send(order[0])
					c.forget(h)
					equal(t, "forgotten", h.metric("forgotten_traces", reason), 1)

					nextTurn, unrelated := chat(1, 3, 8, 70), chat(2, 2, 1, 100)
					nextTurn.name, nextTurn.began, unrelated.name = "completion", time.Minute, "completion"
					h.send(order[1], nextTurn, unrelated)
					pass(untilQuiet)
					equal(t, "flags on the late span", h.violations(order[1].name), ambiguous)
					equal(t, "flags on the others", h.violations("completion"), nil)
				})
			})
		}
	}
}

func TestPlainTrafficDisplacesNoGenAITrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, "{max_remembered_spans: 10, max_remembered_links: 100}")
		h.send(plain(1, 9, 1))
		h.send(chat(1, 3, 2, 100), plain(1, 2, 1))
		pass(untilQuiet)
		for id := range uint64(1000) {
			h.send(plain(id+2, 1, 0))
		}
		equal(t, "links", h.metric("remembered_links", ""), 100)
		h.send(agent(1, 100))
		pass(untilQuiet)
		equal(t, "sum", plainSum(h.output()), [2]int64{100, 10})
		equal(t, "flags", h.violations("invoke_agent"), []string{genaiguard.UsageDoubleCounted.String()})
	})
}

func TestTracesThatLeaveTheRecordOfForgottenOnesStayInDoubt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, "remember_duration: 1m")
		h.processor.tracker.memory.forgotten.limit = 1
		at := func(began time.Duration, name string, s testSpan) testSpan {
			s.began, s.name = began, cmp.Or(name, s.name)
			return s
		}
		h.send(at(time.Hour, "", chat(1, 2, 1, 100)), at(time.Hour, "", chat(2, 2, 1, 110)), at(0, "", chat(3, 2, 1, 120)))
		h.send(at(100*365*24*time.Hour, "", chat(4, 2, 1, 130)), at(0, "", chat(5, 2, 1, 140)))
		pass(50 * time.Second)
		h.send(plain(3, 3, 1))
		pass(20 * time.Second)
		equal(t, "forgotten", h.metric("forgotten_traces", "expired"), 4)

		h.send(
			at(0, "left the record", agent(1, 100)),
			at(2*time.Hour, "", chat(2, 3, 1, 50)), at(0, "its first span is new", agent(2, 160)),
			at(0, "was never forgotten", agent(3, 120)),
			at(2*time.Hour, "began later", agent(6, 100)))
		pass(untilQuiet)
		for name, inDoubt := range map[string]bool{
			"left the record": true, "its first span is new": true, "was never forgotten": false, "began later": false,
		} {
			equal(t, name+": in doubt", slices.Contains(h.violations(name), ambiguous[0]), inDoubt)
		}
		equal(t, "exact traces", h.metricBy("genaiguard.traces", "accounting")["exact"], 2)
	})
}

func TestARunThatSpansARestartIsFlagged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		running := func(s testSpan) testSpan {
			s.began = time.Since(testEpoch) - time.Second/2
			return s
		}
		cut, whole, old := running(agent(1, 100)), running(agent(2, 100)), agent(3, 100)
		whole.name, old.name = "invoke_workflow", "execute_agent"
		h := start(t, "")
		h.send(cut, whole, running(chat(2, 2, 1, 100)), old)
		pass(untilQuiet)
		equal(t, "an agent whose calls may have left before", h.violations(cut.name), ambiguous)
		equal(t, "one whose calls have all come", h.violations(whole.name), []string{genaiguard.UsageDoubleCounted.String()})
		equal(t, "a call", h.violations("chat"), nil)
		equal(t, "an old span", h.violations(old.name), nil)
	})
}

func liveHeap() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

func TestHeldSpansPinNothingElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, "")
		before := liveHeap()
		for id := range uint64(20) {
			passed, released := plain(id+100, 1, 0), agent(id+200, 100)
			passed.content, released.content = strings.Repeat("x", 1<<20), strings.Repeat("y", 1<<20)
			small := agent(1, 100)
			small.id = id + 2
			h.send(passed, released, small)
		}
		pass(6 * time.Second)
		h.send(plain(1, 99, 2))
		pass(6 * time.Second)
		equal(t, "still held", h.metric("buffered_spans", ""), 20)
		h.discardOutput()
		if after := liveHeap(); after > before+4<<20 {
			t.Errorf("20 small held spans keep %d MB alive", (after-before)>>20)
		}
	})
}

func TestALostLinkMakesTheRootPartial(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, "max_remembered_links: 2")
		h.send(plain(1, 2, 1), plain(2, 1, 0), plain(3, 1, 0))
		h.send(chat(1, 3, 2, 100), agent(1, 100))
		pass(untilSettled)
		var marks []string
		for span := range spansOf(h.output()) {
			if mark, ok := span.Attributes().Get("genaiguard.trace.accounting"); ok {
				marks = append(marks, mark.Str())
			}
		}
		equal(t, "accounting", marks, []string{"partial"})
	})
}

func TestWhatIsRememberedStaysUnder64MB(t *testing.T) {
	if testing.Short() {
		t.Skip("it fills the default limits")
	}
	// Small traces take the most, as they also fill the record of forgotten ones.
	for traceSpans, spans := range map[uint64]uint64{1: 400_000, 10: 200_000, 300: 200_000} {
		inBubble(t, fmt.Sprint(traceSpans, "-span traces"), func(t *testing.T) {
			const batchSpans = 600
			h, before := start(t, ""), liveHeap()
			for first := uint64(0); first < spans; first += batchSpans {
				td := ptrace.NewTraces()
				list := td.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
				for i := first; i < first+batchSpans; i++ {
					trace, id := 2*(i/traceSpans)+1, i%traceSpans+1
					call := chat(trace, id, 0, int64(100+i%5000))
					call.began = time.Duration(i) * time.Second
					call.writeTo(list.AppendEmpty())
					list.At(list.Len()-1).Attributes().PutStr("gen_ai.response.id", fmt.Sprintf("chatcmpl-%024d", i))
					plain(trace+1, id, id-1).writeTo(list.AppendEmpty())
				}
				h.sendAll(td)
				h.discardOutput()
			}
			equal(t, "it has had to forget", h.metric("forgotten_traces", "memory_full") > 0, true)
			megabytes := float64(liveHeap()-before) / 1e6
			if t.Logf("%.1f MB", megabytes); megabytes > 64 {
				t.Error("that is too much")
			}
		})
	}
}

func TestNoTotalGoesToARootThatLeftWhileItsTraceWasForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, "")
		h.send(chat(1, 2, 1, 100))
		pass(61 * time.Minute)
		late := chat(1, 3, 1, 200)
		late.began = time.Minute
		h.send(plain(1, 1, 0))
		h.send(late)
		pass(untilSettled)
		equal(t, "the late call's own total", sumOf(h.output(), string(genaiguard.TraceInputTokensKey)), 200)
	})
}
