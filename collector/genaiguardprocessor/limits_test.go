package genaiguardprocessor

import (
	"flag"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/genaiguard/genaiguard"
)

var fullSize = flag.Bool("full-size", false, "fill the default limits")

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
			h.batches = nil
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
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	f := newForgottenTraces(4, at(0))
	for i, until := range []int64{10, 9999, 30, 40} {
		f.add(traceID(uint64(i+1)), pcommon.NewTimestampFromTime(at(until)), at(100))
	}
	equal(t, "an unknown trace, with room in the record", f.take(traceID(99), at(5)), time.Time{})
	f.add(traceID(5), pcommon.NewTimestampFromTime(at(50)), at(100))
	f.add(traceID(6), pcommon.NewTimestampFromTime(at(60)), at(100))
	equal(t, "a trace in the record", f.take(traceID(3), at(5)), at(30))
	equal(t, "a trace that left it", f.take(traceID(1), at(5)), at(10))
	equal(t, "a trace that began later", f.take(traceID(98), at(11)), time.Time{})
	equal(t, "a late parent in that", f.mayLackChildren(at(5), at(20)), true)
	equal(t, "a span that began later", f.mayLackChildren(at(11), at(20)), false)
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
		h.batches = nil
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
	if !*fullSize {
		t.Skip("it takes minutes under the race detector; run it with -full-size")
	}
	for name, traceSpans := range map[string]uint64{"1 span": 1, "3 spans": 3, "10 spans": 10, "300 spans": 300} {
		inBubble(t, name, func(t *testing.T) {
			const spans, batchSpans = 400_000, 600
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
				h.batches, h.clients = nil, nil
			}
			equal(t, "it has had to forget", h.metric("forgotten_traces", "memory_full") > 0, true)
			megabytes := float64(liveHeap()-before) / 1e6
			if t.Logf("%.1f MB", megabytes); megabytes > 64 {
				t.Error("that is too much")
			}
		})
	}
}
