package genaiguardprocessor

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/processor/processortest"
)

// A synctest bubble fails if a goroutine outlives it, so each test checks for leaks too.
func TestLifecycle(t *testing.T) {
	for _, started := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			factory, sink := NewFactory(), new(consumertest.TracesSink)
			equal(t, "type", factory.Type().String(), "genaiguard")
			p, err := factory.CreateTraces(t.Context(), processortest.NewNopSettings(factory.Type()), factory.CreateDefaultConfig(), sink)
			must(t, err)
			equal(t, "MutatesData", p.Capabilities().MutatesData, true)
			if started {
				must(t, p.Start(t.Context(), componenttest.NewNopHost()))
			}
			must(t, p.ConsumeTraces(t.Context(), ptrace.NewTraces()))
			must(t, p.ConsumeTraces(t.Context(), batchOf(chat(1, 2, 1, 100), agent(1, 100))))

			cancelled, cancel := context.WithCancel(t.Context())
			cancel()
			must(t, p.Shutdown(cancelled))
			must(t, p.Shutdown(t.Context()))
			if err := p.ConsumeTraces(t.Context(), batchOf(agent(2, 100))); !errors.Is(err, errShutDown) {
				t.Errorf("after Shutdown, got %v", err)
			}
			equal(t, "spans", sink.SpanCount(), 2)
		})
	}
}

func TestOnlySpansThatNeedAVerdictWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, "")
		h.send(plain(1, 3, 2), chat(1, 2, 1, 100), agent(1, 100), plain(2, 1, 0), agent(0, 100))
		equal(t, "at once", h.delivered(), map[string]int{"GET": 2, "invoke_agent": 1}) // the one without a trace id
		pass(9 * time.Second)
		h.send(plain(1, 4, 1))
		pass(9 * time.Second)
		equal(t, "before the trace is quiet", h.delivered(), map[string]int{"GET": 3, "invoke_agent": 1})
		pass(2 * time.Second)
		equal(t, "once it is", h.delivered(), map[string]int{"GET": 3, "chat": 1, "invoke_agent": 2})
		equal(t, "released", h.metric("released_spans", "quiet"), 2)
		equal(t, "buffered spans", h.metric("buffered_spans", ""), 0)
		equal(t, "buffered bytes", h.metric("buffered_bytes", ""), 0)
	})
}

func TestATraceThatIsNeverQuietIsSettled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, "")
		h.send(chat(1, 2, 1, 100), agent(1, 100))
		for i := range uint64(61) {
			h.send(plain(1, 10+i, 1))
			pass(time.Second)
		}
		equal(t, "sum after max_wait_duration", plainSum(h.output()), [2]int64{100, 10})
		equal(t, "released", h.metric("released_spans", "never_quiet"), 2)
		equal(t, "flags on the model call", h.violations("chat"), nil)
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
		h := start(t, "")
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
					for _, s := range []testSpan{chat(1, id+2, 1, 100), plain(1, id+3, 1), chat(2, id+4, 1, 100)} {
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
		h.send(plain(2, 99, 1)) // so the two traces leave apart
		pass(untilQuiet)

		equal(t, "spans", h.delivered(), map[string]int{"chat": 16, "GET": 9})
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
		h := start(t, "{wait_duration: 10ms, max_buffered_spans: 20}")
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
					td := batchOf(plain(id, 3, 2), chat(id, 2, 1, 100), agent(id, 100))
					for h.processor.ConsumeTraces(t.Context(), td) != nil {
						time.Sleep(20 * time.Millisecond)
					}
				}
			})
		}
		wg.Wait()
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
