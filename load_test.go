package genaiguard_test

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard"
)

// scaled shrinks a load for -short, and for the race detector, which is some ten times slower.
func scaled(n int) int {
	if raceEnabled || testing.Short() {
		return n / 20
	}
	return n
}

// counter is a next processor that keeps only sums.
type counter struct {
	discard
	spans, input, ambiguous atomic.Int64
	// idSum differs from that of the spans ended if one is lost and another doubled.
	idSum atomic.Uint64
}

func idNumber(s trace.SpanContext) (n uint64) {
	for _, b := range s.SpanID() {
		n = n<<8 | uint64(b)
	}
	return n
}

func (c *counter) OnEnd(s sdktrace.ReadOnlySpan) {
	c.spans.Add(1)
	c.idSum.Add(idNumber(s.SpanContext()))
	c.input.Add(usageOn(s.Attributes()).InputTokens)
	if slices.Contains(flagsOn(s.Attributes()), "usage_ambiguous") {
		c.ambiguous.Add(1)
	}
}

func TestRacingEndsAndFlushes(t *testing.T) {
	const goroutines, spansPerTrace = 64, 5
	traces := scaled(1_000_000) / goroutines / spansPerTrace
	var out counter
	var idSum atomic.Uint64
	r := rigAround(t, &out)

	done := make(chan struct{})
	var flusher, workers sync.WaitGroup
	flusher.Go(func() {
		ticker := time.NewTicker(time.Millisecond)
		defer ticker.Stop()
		for {
			select {
			case <-done:
				return
			case <-ticker.C:
				if err := r.provider.ForceFlush(background); err != nil {
					t.Error(err)
				}
			}
		}
	})
	for range goroutines {
		workers.Go(func() {
			for range traces {
				ctx, root := r.start(background, "invoke_agent a", usage(300, 30)...)
				stepCtx, step := r.start(ctx, "step")
				outerCtx, outer := r.start(stepCtx, "chat outer", usage(100, 10)...)
				_, inner := r.start(outerCtx, "chat inner", usage(100, 10)...)
				_, second := r.start(ctx, "chat second", usage(200, 20)...)
				var enders sync.WaitGroup
				for _, span := range []trace.Span{root, step, outer, inner, second} {
					idSum.Add(idNumber(span.SpanContext()))
					enders.Go(func() { span.End() })
				}
				enders.Wait()
			}
		})
	}
	workers.Wait()
	close(done)
	flusher.Wait()
	must(t, r.provider.Shutdown(background))
	check(t, "spans", out.spans.Load(), int64(goroutines*traces*spansPerTrace))
	check(t, "sum of ids", out.idSum.Load(), idSum.Load())
	check(t, "input tokens", out.input.Load(), int64(goroutines*traces*300))
}

// lastWord is a next processor that, like a batch processor, ignores spans after Shutdown.
type lastWord struct {
	discard
	stopped atomic.Bool
	seen    sync.Map
}

func (l *lastWord) OnEnd(s sdktrace.ReadOnlySpan) {
	if !l.stopped.Load() {
		l.seen.Store(s.SpanContext().SpanID(), true)
	}
}

func (l *lastWord) Shutdown(context.Context) error {
	l.stopped.Store(true)
	return nil
}

func TestShutdownRacingEnd(t *testing.T) {
	for round := range 400 {
		var next lastWord
		r := rigAround(t, &next)
		var parents []trace.SpanID
		var wg sync.WaitGroup
		var children []trace.Span
		for range 20 {
			child := r.heldPair()
			children, parents = append(children, child), append(parents, child.(sdktrace.ReadOnlySpan).Parent().SpanID())
		}
		for _, child := range children {
			wg.Go(func() { child.End() })
		}
		if round%2 == 0 {
			must(t, r.guard.Shutdown(background))
		} else {
			must(t, r.provider.Shutdown(background))
		}
		wg.Wait()
		for _, id := range parents {
			if _, ok := next.seen.Load(id); !ok {
				t.Fatalf("round %d lost a span whose End had returned", round)
			}
		}
	}
}

func TestABurstFitsTheDefaultBatchQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		exporter := tracetest.NewInMemoryExporter()
		r := rigAround(t, sdktrace.NewBatchSpanProcessor(exporter))
		for range 10_000 {
			r.heldPair()
			synctest.Wait() // the exporter keeps up with the application
		}
		must(t, r.provider.ForceFlush(background))
		check(t, "exported", len(exporter.GetSpans()), 10_000)
	})
}

func heapInUse() int64 {
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestMemoryIsBounded(t *testing.T) {
	if raceEnabled || testing.Short() {
		t.Skip("it runs at full size only")
	}
	// Each text is a copy, so that keeping it would show.
	content := func(key string, i, size int) attribute.KeyValue {
		before, after, _ := strings.Cut(reply("TEXT", "search", fmt.Sprintf("call_%024d", i)), "TEXT")
		return attribute.String(key, before+strings.Repeat("x", size)+after)
	}
	for _, test := range []struct {
		name    string
		limitMB int64
		load    func(*rig)
	}{
		{"a million spans that never end", 64, func(r *rig) {
			for i := range 1_000_000 {
				r.start(background, "invoke_agent a", content("note", i, 1024))
			}
		}},
		{"a million of them in small traces", 64, func(r *rig) {
			for i := range 500_000 {
				ctx, _ := r.start(background, "invoke_agent a")
				r.start(ctx, "chat c", content("note", i, 1024))
			}
		}},
		{"plain traces whose root leaks", 64, func(r *rig) {
			for range 100_000 {
				ctx, _ := r.start(background, "request")
				for range 20 {
					r.run(ctx, "query")
				}
			}
		}},
		{"a million unanswered requests under one root", 8, func(r *rig) {
			ctx, _ := r.start(background, "invoke_agent a")
			for i := range 1_000_000 {
				r.run(ctx, "chat c", append(usage(1, 1), content(messagesKey, i, 100))...)
			}
		}},
		{"carriers above leaked children", 96, func(r *rig) {
			for i := range 45_000 {
				ctx, carrier := r.start(background, "chat c", append(usage(1, 1), content(messagesKey, i, 20<<10))...)
				r.start(ctx, "leak")
				carrier.End()
			}
		}},
		{"a relay of a million spans", 2, func(r *rig) {
			ctx, span := r.start(background, "first")
			for range 1_000_000 {
				previous := span
				ctx, span = r.start(trace.ContextWithSpanContext(background, trace.SpanContextFromContext(ctx)), "next")
				previous.End()
			}
		}},
		{"a relay of model calls", 8, func(r *rig) {
			ctx, span := r.start(background, "first")
			for i := range 90_000 {
				previous := span
				ctx, span = r.start(trace.ContextWithSpanContext(background, trace.SpanContextFromContext(ctx)), "chat c", usage(int64(i%2), 0)...)
				previous.End()
			}
		}},
		{"finished traces that wait for workers", 96, func(r *rig) {
			for i := range 400_000 {
				r.run(background, "chat c", append(usage(1, 1), content(messagesKey, i, 100))...)
			}
		}},
		{"agent runs whose root leaks", 256, func(r *rig) {
			for i := range 200_000 {
				ctx, _ := r.start(background, "invoke_agent a")
				for range 3 {
					r.run(ctx, "chat c", append(usage(1, 1), content(messagesKey, i, 100))...)
				}
			}
		}},
		{"an idle guard", 2, func(r *rig) {
			var live []trace.Span
			for range 50_000 {
				live = append(live, r.heldPair())
			}
			for _, span := range live {
				span.End()
			}
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			before := heapInUse()
			r := rigAround(t, nil)
			test.load(r)
			kept := heapInUse() - before
			if t.Logf("%.1f MB", float64(kept)/1e6); kept > test.limitMB*1e6 {
				t.Errorf("that is more than %d MB", test.limitMB)
			}
			runtime.KeepAlive(r)
		})
	}
}

// A bubble fails if a goroutine outlives it.
func TestShutdownLeavesNoGoroutine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.heldPair()
		r.run(background, "chat c", asking("search", "call_1")...)
		must(t, r.provider.Shutdown(background))
		check(t, "passed on", r.left(), []string{"chat c", "invoke_agent a"})
	})
}

// hardShape builds a trace of about n spans, and returns its input tokens.
type hardShape struct {
	name  string
	build func(r *rig, n int) int64
}

func hardShapes() []hardShape {
	chain := func(name string, order func([]trace.Span), flush bool) func(*rig, int) int64 {
		return func(r *rig, n int) int64 {
			ctx, spans := background, make([]trace.Span, n)
			for i := range spans {
				// A fresh context, since a chain of n contexts is itself slow.
				ctx, spans[i] = r.start(trace.ContextWithSpan(background, trace.SpanFromContext(ctx)), name,
					append(usage(100, 10), attribute.String("gen_ai.response.id", "resp_1"))...)
			}
			order(spans)
			for _, span := range spans {
				if span.End(); flush {
					_ = r.provider.ForceFlush(background)
				}
			}
			return 100
		}
	}
	rootFirst := func([]trace.Span) {}
	leafThenRootFirst := func(s []trace.Span) { copy(s, append([]trace.Span{s[len(s)-1]}, s[:len(s)-1]...)) }
	tools := func(prefix string) func(*rig, int) int64 {
		return func(r *rig, n int) int64 {
			ctx, root := r.start(background, "invoke_agent a")
			defer root.End()
			for i := range n {
				r.run(ctx, "chat c", asking("search", fmt.Sprint("call_", i))...)
				r.run(ctx, "execute_tool t", toolAttrs("search", fmt.Sprint(prefix, i))...)
			}
			return int64(n)
		}
	}
	return []hardShape{
		{"chain", chain("invoke_agent a", slices.Reverse, false)},
		{"chain, root first", chain("invoke_agent a", rootFirst, false)},
		{"chain, root first, flushed", chain("invoke_agent a", rootFirst, true)},
		{"chain of calls, root first, flushed", chain("chat c", rootFirst, true)},
		{"chain, leaf then root first, flushed", chain("invoke_agent a", leafThenRootFirst, true)},
		{"chain of plain spans with a call on each, root first", func(r *rig, n int) int64 {
			ctx, root := r.start(background, "invoke_agent a", usage(int64(n/2), int64(n/2))...)
			spans := []trace.Span{root}
			for range n / 2 {
				var link, call trace.Span
				ctx, link = r.start(trace.ContextWithSpan(background, trace.SpanFromContext(ctx)), "step")
				_, call = r.start(ctx, "chat c", usage(1, 1)...)
				spans = append(spans, call)
				defer link.End()
			}
			for i, span := range spans {
				if span.End(); i == 0 {
					_ = r.provider.ForceFlush(background)
				}
			}
			return int64(n / 2)
		}},
		{"chain under a held agent, with an agent held at each link", func(r *rig, n int) int64 {
			ctx, root := r.start(background, "invoke_agent a", usage(int64(n/3), 0)...)
			for range n / 3 {
				var link trace.Span
				ctx, link = r.start(trace.ContextWithSpan(background, trace.SpanFromContext(ctx)), "step")
				defer link.End()
				root.End()
				subCtx, sub := r.start(ctx, "invoke_agent sub", usage(1, 0)...)
				_, call := r.start(subCtx, "chat c", usage(1, 0)...)
				sub.End()
				call.End()
			}
			return 2 * int64(n/3) // the calls all began after the root had ended
		}},
		{"concurrent siblings", func(r *rig, n int) int64 {
			ctx, root := r.start(background, "invoke_agent a", usage(int64(n), int64(n))...)
			defer root.End()
			for i := range n {
				_, span := r.start(ctx, "chat c", append(usage(1, 1), attribute.String("gen_ai.response.id", fmt.Sprint("resp_", i)))...)
				defer span.End()
			}
			return int64(n)
		}},
		{"relay", func(r *rig, n int) int64 {
			ctx, root := r.start(background, "invoke_agent a", usage(int64(n), int64(n))...)
			defer root.End()
			ctx, span := r.start(ctx, "step")
			for range n {
				previous := span
				ctx, span = r.start(trace.ContextWithSpan(background, trace.SpanFromContext(ctx)), "step")
				previous.End()
				r.run(ctx, "chat c", usage(1, 1)...)
			}
			span.End()
			return int64(n)
		}},
		{"joined tool calls", tools("call_")},
		{"minted tool calls", tools("job_")},
		{"tool calls under a live model call", func(r *rig, n int) int64 {
			ctx, call := r.start(background, "chat c", asking("search", "call_1")...)
			defer call.End()
			for i := range n {
				r.run(ctx, "execute_tool t", toolAttrs("search", fmt.Sprint("job_", i))...)
			}
			return 1
		}},
	}
}

var roomy = genaiguard.WithMaxSpans(1_000_000)

func TestHardShapesAreExact(t *testing.T) {
	for _, shape := range hardShapes() {
		t.Run(shape.name, func(t *testing.T) {
			r := newRig(t, roomy)
			original := tracetest.NewSpanRecorder()
			r.provider.RegisterSpanProcessor(original)
			want := shape.build(r, scaled(20_000))
			must(t, r.provider.Shutdown(background))
			check(t, "spans", len(r.sink.Ended()), len(original.Ended()))
			check(t, "input tokens", sum(exported(r.sink)).InputTokens, want)
			check(t, "input tokens by Audit", genaiguard.Audit(exported(original)).Counted.InputTokens, want)
		})
	}
}

// BenchmarkGrowth shows time per span at two sizes, live and in Audit.
func BenchmarkGrowth(b *testing.B) {
	for _, shape := range hardShapes() {
		b.Run(shape.name, func(b *testing.B) {
			var live, audit [2]time.Duration
			for b.Loop() {
				for i, n := range []int{2_000, 20_000} {
					r := rigAround(b, nil, roomy)
					original := tracetest.NewSpanRecorder()
					r.provider.RegisterSpanProcessor(original)
					start := time.Now()
					shape.build(r, n)
					live[i] += time.Since(start) / time.Duration(n)
					spans := exported(original)
					start = time.Now()
					genaiguard.Audit(spans)
					audit[i] += time.Since(start) / time.Duration(n)
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(live[1])/float64(b.N), "live-ns/item")
			b.ReportMetric(float64(live[1])/float64(live[0]), "live-20k/2k")
			b.ReportMetric(float64(audit[1])/float64(audit[0]), "audit-20k/2k")
		})
	}
}

func TestConcurrentTwins(t *testing.T) {
	for pairs, wantSummary := range map[int]string{1000: "exact", 6000: "partial"} {
		r, original := newRig(t), tracetest.NewSpanRecorder()
		r.provider.RegisterSpanProcessor(original)
		ctx, root := r.start(background, "request")
		var spans []trace.Span
		for _, scope := range []string{"framework", "client"} {
			for range pairs {
				_, span := r.provider.Tracer(scope).Start(ctx, "chat c", trace.WithAttributes(append(usage(1, 1), operation("chat"))...))
				spans = append(spans, span)
			}
		}
		for _, span := range append(spans, root) {
			span.End()
		}
		out := exported(r.sink)
		check(t, "summary", valueOf(out[len(out)-1].Attributes, accountingKey).AsString(), wantSummary)
		check(t, "all paired", sum(out).InputTokens == int64(pairs), wantSummary == "exact")
		total, err := genaiguard.Audit(exported(original)).Total()
		must(t, err)
		check(t, "finished traces have no such limit", total.InputTokens, int64(pairs))
	}
}
