package genaiguard

import (
	"context"
	"errors"
	"slices"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// WithBatcher is [sdktrace.WithBatcher] with a guard in front. Write it in place of
// that option, and not beside it, which would export every span twice.
//
// To set the batch processor's options, use [New].
func WithBatcher(exporter sdktrace.SpanExporter, opts ...Option) sdktrace.TracerProviderOption {
	return sdktrace.WithSpanProcessor(New(sdktrace.NewBatchSpanProcessor(exporter), opts...))
}

// Tee returns a processor that hands each span to all of these, in order. It puts
// several exporters behind one guard.
func Tee(processors ...sdktrace.SpanProcessor) sdktrace.SpanProcessor {
	var t tee
	for _, p := range slices.DeleteFunc(slices.Clone(processors), func(p sdktrace.SpanProcessor) bool { return p == nil }) {
		t = append(t, &outlet{next: p})
	}
	return &t
}

// tee has an outlet for each processor, so that a panic in one costs the others no span.
type tee []*outlet

func (t *tee) OnStart(ctx context.Context, span sdktrace.ReadWriteSpan) {
	for _, o := range *t {
		o.start(ctx, span)
	}
}

func (t *tee) OnEnd(span sdktrace.ReadOnlySpan) {
	for _, o := range *t {
		o.end(span)
	}
}

func (t *tee) ForceFlush(ctx context.Context) error {
	return t.callEach(ctx, sdktrace.SpanProcessor.ForceFlush)
}

func (t *tee) Shutdown(ctx context.Context) error {
	return t.callEach(ctx, sdktrace.SpanProcessor.Shutdown)
}

func (t *tee) callEach(ctx context.Context, method func(sdktrace.SpanProcessor, context.Context) error) error {
	var errs []error
	for _, o := range *t {
		errs = append(errs, o.callNext(ctx, method))
	}
	return errors.Join(errs...)
}
