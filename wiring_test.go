package genaiguard_test

import (
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/genaiguard/genaiguard"
)

func TestWithBatcher(t *testing.T) {
	exporter := tracetest.NewInMemoryExporter()
	r := &rig{provider: sdktrace.NewTracerProvider(genaiguard.WithBatcher(exporter, genaiguard.WithAggregatePrefix("moved")))}
	r.heldPair().End()
	must(t, r.provider.ForceFlush(background))
	spans := exporter.GetSpans()
	check(t, "spans", len(spans), 2)
	check(t, "moved", valueOf(spans[1].Attributes, "moved.input_tokens").AsInt64(), 100)
	must(t, r.provider.Shutdown(background))
}

func TestTeeGivesEachProcessorEverySpan(t *testing.T) {
	first, second := tracetest.NewSpanRecorder(), tracetest.NewInMemoryExporter()
	broken := hook{tracetest.NewSpanRecorder(), func(sdktrace.ReadOnlySpan) { panic("broken") }}
	r := rigAround(t, genaiguard.Tee(broken, first, nil, sdktrace.NewBatchSpanProcessor(second)))
	r.heldPair().End()
	must(t, r.provider.ForceFlush(background))
	check(t, "started", len(first.Started()), 2)
	check(t, "total on the first", sum(exported(first)), tokens(100, 10))
	check(t, "spans on the second", len(second.GetSpans()), 2)
}
