//go:build unix

package benchmark

import (
	"context"
	"math/rand/v2"
	"runtime"
	"syscall"
	"testing"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/genaiguard/genaiguard"
)

// encoder is an OTLP client that encodes each request and sends nothing.
type encoder struct{}

func (encoder) Start(context.Context) error { return nil }
func (encoder) Stop(context.Context) error  { return nil }

func (encoder) UploadTraces(_ context.Context, spans []*tracepb.ResourceSpans) error {
	_, err := proto.Marshal(&tracepb.TracesData{ResourceSpans: spans})
	return err
}

func cpuTime(b *testing.B) float64 {
	var used syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &used); err != nil {
		b.Fatal(err)
	}
	return float64(used.Utime.Nano() + used.Stime.Nano())
}

// compare runs short turns through the SDK, a blocking batch processor and the
// encoder, without and with the guard, so that both meet the same machine. It
// reports the ratio of the process's CPU time. Setup returns a function that runs n traces.
func compare(b *testing.B, setup func(trace.TracerProvider) func(n int), opts ...genaiguard.Option) {
	const turn = 1000
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(error) {}))
	var runs [2]func()
	for i := range runs {
		batcher := sdktrace.NewBatchSpanProcessor(otlptrace.NewUnstarted(encoder{}), sdktrace.WithBlocking())
		processor := batcher
		if i == 1 {
			processor = genaiguard.New(batcher, opts...)
		}
		provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(processor))
		b.Cleanup(func() { _ = provider.Shutdown(background) }) // a strict guard has rejections
		run := setup(provider)
		runs[i] = func() {
			run(turn)
			if err := batcher.ForceFlush(background); err != nil {
				b.Fatal(err)
			}
		}
		runs[i]()
	}
	var used, allocations [2]float64
	var before, after runtime.MemStats
	traces := 0.0
	random := rand.New(rand.NewPCG(1, 2)) // in a fixed order, collections can keep falling on one side
	for b.Loop() {
		for _, i := range random.Perm(len(runs)) {
			runtime.ReadMemStats(&before)
			start := cpuTime(b)
			runs[i]()
			used[i] += cpuTime(b) - start
			runtime.ReadMemStats(&after)
			allocations[i] += float64(after.Mallocs - before.Mallocs)
		}
		traces += turn
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(used[0]/traces, "bare-ns/trace")
	b.ReportMetric(used[1]/used[0], "x-bare")
	b.ReportMetric(max(allocations[1]-allocations[0], 0)/traces, "extra-allocs/trace")
}

func BenchmarkPipeline(b *testing.B) {
	ctx := context.Background()
	settings := []struct {
		name  string
		setup func(func() *step, trace.Tracer) func(int)
	}{
		{"serial", func(build func() *step, tracer trace.Tracer) func(int) { return serially(ctx, build(), tracer) }},
		{"parallel", func(build func() *step, tracer trace.Tracer) func(int) { return inParallel(ctx, build, tracer) }},
		{"10000live", func(build func() *step, tracer trace.Tracer) func(int) {
			for range 10_000 {
				tracer.Start(ctx, "invoke_agent idle")
			}
			return serially(ctx, build(), tracer)
		}},
		{"10000interleaved", func(build func() *step, tracer trace.Tracer) func(int) { return interleaved(build(), tracer) }},
		{"shared", func(build func() *step, tracer trace.Tracer) func(int) {
			shared, _ := tracer.Start(ctx, "batch job")
			return inParallel(shared, build, tracer)
		}},
	}
	for _, setting := range settings {
		for i, w := range goalWorkloads() {
			b.Run(setting.name+"/"+w.name, func(b *testing.B) {
				build := func() *step { return goalWorkloads()[i].root }
				compare(b, func(p trace.TracerProvider) func(int) { return setting.setup(build, p.Tracer("bench")) })
			})
		}
	}
}

func TestSpansLeftAloneCostNoAllocation(t *testing.T) {
	if raceEnabled {
		t.Skip("the race detector makes sync.Pool drop items")
	}
	// An edited span is a wrapper and a slice. Each call's reply is remembered, and
	// each request is copied out of its text.
	for i, want := range []float64{0, 5, 8} {
		w := goalWorkloads()[i]
		allocations := func(p sdktrace.SpanProcessor) float64 {
			run := serially(background, w.root, sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(p)).Tracer("test"))
			run(25_000) // until the table of recent replies is full
			return testing.AllocsPerRun(500, func() { run(1) })
		}
		if got := allocations(genaiguard.New(discard{})) - allocations(discard{}); got > want {
			t.Errorf("%s: %v allocations more than without the guard, want %v", w.name, got, want)
		}
	}
}

type discard struct{}

func (discard) OnStart(context.Context, sdktrace.ReadWriteSpan) {}
func (discard) OnEnd(sdktrace.ReadOnlySpan)                     {}
func (discard) ForceFlush(context.Context) error                { return nil }
func (discard) Shutdown(context.Context) error                  { return nil }
