package genaiguardprocessor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

func TestShutdownWithoutStorageDeliversWhatIsHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, "")
		h.sendAll(ptrace.NewTraces(), batchOf(agent(1, 100)))
		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		must(t, h.processor.Shutdown(cancelled))
		if err := h.processor.ConsumeTraces(t.Context(), batchOf(agent(2, 100))); !errors.Is(err, errShutDown) {
			t.Errorf("after Shutdown, got %v", err)
		}
		equal(t, "spans", h.delivered(), map[string]int{"invoke_agent": 1})
	})
}

func TestOnlyUnsettledSpansWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, "")
		h.send(plain(1, 3, 2), chat(1, 2, 1, 100), agent(1, 100), agent(0, 100), agent(2, 100))
		equal(t, "at once", h.delivered(), map[string]int{"GET": 1, "chat": 1, "invoke_agent": 2})
		equal(t, "batches", len(h.batches), 1)
		pass(9 * time.Second)
		h.send(plain(2, 4, 1))
		pass(9 * time.Second)
		equal(t, "before the trace is quiet", h.metric("buffered_spans", ""), 1)
		pass(2 * time.Second)
		equal(t, "once it is", h.delivered(), map[string]int{"GET": 2, "chat": 1, "invoke_agent": 3})
		equal(t, "released", h.metric("released_spans", "quiet"), 1)
		equal(t, "buffered spans", h.metric("buffered_spans", ""), 0)
		equal(t, "buffered bytes", h.metric("buffered_bytes", ""), 0)
	})
}

func TestAHeldSpanLeavesAsSoonAsItIsExplained(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, "")
		h.send(agent(1, 100))
		h.send(chat(1, 2, 1, 100))
		synctest.Wait()
		equal(t, "spans", h.delivered(), map[string]int{"chat": 1, "invoke_agent": 1})
		equal(t, "sum", plainSum(h.output()), [2]int64{100, 10})
		equal(t, "released", h.metric("released_spans", "ready"), 1)
	})
}

func TestAJoinedToolIDLeavesInsideItsRequest(t *testing.T) {
	h := start(t, "")
	tool := plain(1, 3, 1)
	tool.began = 2 * time.Second
	td := batchOf(chat(1, 2, 1, 100), tool)
	spans := slices.Collect(spansOf(td))
	spans[0].Attributes().PutStr("gen_ai.output.messages", `[{"role":"assistant","parts":[{"type":"tool_call","id":"call_1","name":"search"}]}]`)
	must(t, spans[1].Attributes().FromRaw(map[string]any{"gen_ai.operation.name": "execute_tool", "gen_ai.tool.call.id": "call_1"}))
	h.sendAll(td)
	equal(t, "spans", h.output().SpanCount(), 2)
	equal(t, "verdicts", h.metricBy("genaiguard.tool_call_ids", "verdict"), map[string]int64{"joined": 1})
}

func TestATraceThatIsNeverQuietIsSettled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, "")
		h.send(agent(1, 100))
		for i := range uint64(61) {
			h.send(plain(1, 10+i, 1))
			pass(time.Second)
		}
		equal(t, "sum after max_wait_duration", plainSum(h.output()), [2]int64{100, 10})
		equal(t, "released", h.metric("released_spans", "never_quiet"), 1)
		equal(t, "flags", h.violations("invoke_agent"), nil)
	})
}

func TestAnAgentWaitsForAMissingParentAndThenIsInDoubt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, "")
		inner := agent(1, 100)
		inner.parent = 9
		h.send(chat(1, 3, 2, 100), inner)
		pass(50 * time.Second)
		equal(t, "agents out while the parent may come", h.delivered()["invoke_agent"], 0)
		pass(untilQuiet)
		equal(t, "flags", h.violations("invoke_agent"), ambiguous)
	})
}

func TestALargeTraceThatComesInSmallRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const promptSpans, promptShare = 2048, 16
		const calls = promptSpans + 500
		h := start(t, "")
		var first []testSpan
		for i := range uint64(calls) {
			call := chat(1, i+2, 1, 100)
			if call.began = time.Duration(i) * time.Second; i < promptSpans {
				first = append(first, call)
				continue
			}
			h.send(append(first, call)...)
			first = nil
		}
		synctest.Wait()
		if held := h.metric("buffered_spans", ""); held == 0 || held > calls/promptShare {
			t.Errorf("%d calls are held: want some, and no more than a share of the trace", held)
		}
		root := agent(1, 100*calls)
		root.began = calls * time.Second
		h.send(root)
		pass(untilQuiet)
		equal(t, "spans", h.delivered(), map[string]int{"chat": calls, "invoke_agent": 1})
		equal(t, "sum", plainSum(h.output()), [2]int64{100 * calls, 10 * calls})
	})
}

func TestSpansWithoutAnIDGetTheirOwnEdits(t *testing.T) {
	h := start(t, "")
	second := chat(1, 0, 1, 200)
	second.began = time.Second
	h.send(chat(1, 0, 1, 100), second, agent(1, 300))
	h.shutdown()
	equal(t, "sum", plainSum(h.output()), [2]int64{300, 30})
}

func TestADialectIsRead(t *testing.T) {
	h := start(t, "dialects: [{name: acme, input: [acme.in], output: [acme.out], role_key: acme.kind, roles: {llm: model}}]")
	td := batchOf(plain(1, 2, 1), agent(1, 100))
	must(t, onlySpanOf(td).Attributes().FromRaw(map[string]any{"acme.kind": "llm", "acme.in": 100, "acme.out": 10}))
	h.sendAll(td)
	equal(t, "sum", plainSum(h.output()), [2]int64{100, 10})
	equal(t, "flags on the agent", h.violations("invoke_agent"), []string{"usage_double_counted"})
}

func TestUsageCountersAreTheBillOfEachTenant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, disk := startWithDisk(t, "metric_attributes: [tenant]")
		ofTenant := func(spans ...testSpan) ptrace.Traces {
			td := batchOf(spans...)
			td.ResourceSpans().At(0).Resource().Attributes().PutStr("tenant", "by resource")
			return td
		}
		own := ofTenant(chat(2, 2, 1, 300), agent(2, 300))
		onlySpanOf(own).Attributes().PutStr("tenant", "by span")
		h.failWith(errBusy)
		if h.processor.ConsumeTraces(t.Context(), copyOf(own)) == nil {
			t.Fatal("want the consumer's error")
		}
		h.answerWith(nil)
		h.sendAll(copyOf(own), copyOf(own), ofTenant(chat(1, 2, 1, 100), agent(1, 100)))
		equal(t, "input", h.metricBy("genaiguard.usage.input_tokens", "tenant"), map[string]int64{"by resource": 100, "by span": 300})
		equal(t, "traces", h.metricBy("genaiguard.traces", "accounting"), map[string]int64{"exact": 2})

		h = h.restart(disk)
		h.sendAll(own)
		equal(t, "after a restart", h.metricBy("genaiguard.usage.input_tokens", "tenant"), map[string]int64{})
	})
}

func TestSpansTenMinutesApart(t *testing.T) {
	parent, hop, first, second := agent(1, 300), plain(1, 2, 1), chat(1, 3, 2, 100), chat(1, 4, 1, 200)
	for name, order := range map[string][]testSpan{
		"children first":     {first, hop, second, parent},
		"parent first":       {parent, hop, first, second},
		"parent in between":  {first, hop, parent, second},
		"plain span first":   {hop, first, second, parent},
		"plain span, parent": {hop, parent, first, second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				h := start(t, "")
				for _, s := range order {
					h.send(s)
					pass(10 * time.Minute)
				}
				equal(t, "spans", h.output().SpanCount(), len(order))
				equal(t, "sum", plainSum(h.output()), [2]int64{300, 30})
			})
		})
	}
}

func TestSettingsReachTheRules(t *testing.T) {
	for yaml, want := range map[string]map[string]int64{
		"":                                      {"chat gen_ai.usage.": 100, "invoke_agent app.aggregate.usage.": 100},
		"aggregate_prefix: moved.":              {"chat gen_ai.usage.": 100, "invoke_agent moved.": 100},
		"mode: observe":                         {"chat gen_ai.usage.": 100, "invoke_agent gen_ai.usage.": 100},
		"actions: {usage_double_counted: flag}": {"chat gen_ai.usage.": 100, "invoke_agent gen_ai.usage.": 100},
		"accounting: root_only":                 {"chat app.aggregate.usage.": 100, "invoke_agent gen_ai.usage.": 100},
	} {
		h := start(t, yaml)
		h.send(chat(1, 2, 1, 100), agent(1, 100))
		h.shutdown()
		got := map[string]int64{}
		for span := range spansOf(h.output()) {
			for _, prefix := range []string{"gen_ai.usage.", "app.aggregate.usage.", "moved."} {
				if count, ok := span.Attributes().Get(prefix + "input_tokens"); ok && count.Int() > 0 {
					got[span.Name()+" "+prefix] = count.Int()
				}
			}
		}
		equal(t, "input tokens with "+yaml, got, want)
	}
}

func TestSpansKeepTheirResourceScopeAndRequestMetadata(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, disk := startWithDisk(t, "")
		h.answerWith(func(ctx context.Context, _ ptrace.Traces) error { return ctx.Err() })
		var id uint64
		for _, tenant := range []string{"a", "b"} {
			td := ptrace.NewTraces()
			for _, service := range []string{"planner", "worker"} {
				resource := td.ResourceSpans().AppendEmpty()
				resource.Resource().Attributes().PutStr("service.name", service)
				resource.SetSchemaUrl(service)
				for _, library := range []string{"x", "y"} {
					scope := resource.ScopeSpans().AppendEmpty()
					scope.Scope().SetName(library)
					scope.Scope().Attributes().PutStr("library", library)
					scope.SetSchemaUrl(library)
					for _, s := range []testSpan{agent(id+1, 100), plain(id+2, 1, 0), agent(id+3, 100)} {
						s.content = fmt.Sprint([]string{tenant, service, service, library, library, library})
						s.writeTo(scope.Spans().AppendEmpty())
					}
					id += 3
				}
			}
			info := client.Info{Metadata: client.NewMetadata(map[string][]string{"tenant": {tenant}})}
			ctx, cancel := context.WithCancel(client.NewContext(t.Context(), info))
			must(t, h.processor.ConsumeTraces(ctx, td))
			cancel()
		}
		pass(5 * time.Second)
		h.send(plain(1, 99, 1)) // so that this trace leaves after the restart
		pass(6 * time.Second)
		h = h.crashAndRestart(disk)
		pass(untilQuiet)

		equal(t, "spans", h.delivered(), map[string]int{"invoke_agent": 16, "GET": 9})
		for i, td := range h.batches {
			for _, resource := range td.ResourceSpans().All() {
				service, _ := resource.Resource().Attributes().Get("service.name")
				for _, scope := range resource.ScopeSpans().All() {
					library, _ := scope.Scope().Attributes().Get("library")
					for _, span := range scope.Spans().All() {
						if want, ok := span.Attributes().Get("gen_ai.input.messages"); ok {
							got := append(h.clients[i].Metadata.Get("tenant"),
								service.Str(), resource.SchemaUrl(), scope.Scope().Name(), library.Str(), scope.SchemaUrl())
							equal(t, "origin", fmt.Sprint(got), want.Str())
						}
					}
				}
			}
		}
	})
}

func TestConcurrentSendersAndAFlakyConsumer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const senders, traces = 8, 100
		h, _ := startWithDisk(t, "{wait_duration: 10ms, max_buffered_spans: 20}")
		var calls atomic.Int64
		h.answerWith(func(context.Context, ptrace.Traces) error {
			n := calls.Add(1)
			time.Sleep(time.Duration(n%4) * 5 * time.Millisecond)
			if n%7 == 0 {
				return errBusy
			}
			return nil
		})
		var wg sync.WaitGroup
		for sender := range uint64(senders) {
			wg.Go(func() {
				for i := range uint64(traces) {
					id := 1 + sender*traces + i
					for _, td := range []ptrace.Traces{batchOf(plain(id, 3, 2), agent(id, 100)), batchOf(chat(id, 2, 1, 100))} {
						for h.processor.ConsumeTraces(t.Context(), td) != nil {
							time.Sleep(20 * time.Millisecond)
						}
					}
				}
			})
		}
		wg.Wait()
		pass(2 * untilSettled)
		h.shutdown()
		const n = senders * traces
		equal(t, "spans", h.delivered(), map[string]int{"GET": n, "chat": n, "invoke_agent": n})
		equal(t, "sum", plainSum(h.output()), [2]int64{100 * n, 10 * n})
		buffer := h.processor.tracker.buffer
		equal(t, "the buffer is empty", buffer.total == load{} && buffer.settled == load{}, true)
	})
}

func TestAPlainRootGetsItsSummaryWhereverItIsInTheBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, "")
		h.send(plain(1, 1, 0), chat(1, 2, 1, 100), chat(2, 2, 1, 100), plain(2, 1, 0))
		pass(untilQuiet)
		var totals []int64
		for span := range spansOf(h.output()) {
			if total, ok := span.Attributes().Get("genaiguard.trace.input_tokens"); ok {
				totals = append(totals, total.Int())
			}
		}
		equal(t, "summaries", totals, []int64{100, 100})
	})
}
