package genaiguard_test

import (
	"context"
	"slices"
	"sync"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard/internal/spanfacts"
)

// floor does what the guard must do apart from its own work. It asks the SDK the
// same questions, reads the attributes, takes a lock and copies an agent's
// attributes. It keeps no tree, applies no rule and reads no reply.
type floor struct {
	discard
	mu sync.Mutex
}

type copiedSpan struct {
	sdktrace.ReadOnlySpan
	attributes []attribute.KeyValue
}

// floorNext is a variable, so that the copy is really made.
var floorNext sdktrace.SpanProcessor = discard{}

func (f *floor) OnStart(ctx context.Context, span sdktrace.ReadWriteSpan) {
	_, _, _ = span.SpanContext(), span.Parent(), span.Name()
	f.lockAndUnlock()
	floorNext.OnStart(ctx, span)
}

func (f *floor) OnEnd(span sdktrace.ReadOnlySpan) {
	_, _ = span.SpanContext(), span.ChildSpanCount()
	if attrs := span.Attributes(); spanfacts.Relevant(attrs) {
		var facts spanfacts.Facts
		facts.Read(span.Name(), attrs)
		switch _ = span.StartTime(); facts.Role {
		case spanfacts.Model:
			_, _, _, _ = span.EndTime(), span.Status(), span.Events(), span.InstrumentationScope()
		case spanfacts.Agent:
			const added = 4 // the violations and the summary
			_ = span.EndTime()
			span = &copiedSpan{span, slices.Grow(slices.Clip(attrs), added)}
		}
	}
	f.lockAndUnlock()
	floorNext.OnEnd(span)
}

func (f *floor) lockAndUnlock() {
	f.mu.Lock()
	defer f.mu.Unlock()
}

func BenchmarkFloor(b *testing.B) {
	for _, w := range goalWorkloads()[:2] {
		b.Run(w.name, func(b *testing.B) {
			compare(b, new(floor), func(p trace.TracerProvider) func(int) { return serially(background, w.root, p.Tracer("bench")) })
		})
	}
}
