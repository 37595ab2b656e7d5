// This example streams from an Eino agent 100 times. Spans end as their streams
// drain, in an order that changes from run to run, with the root mostly first.
// It prints what arrived beside the model's bill, with the guard and without.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"reflect"
	"slices"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/examples/internal/arrivals"
	"github.com/genaiguard/genaiguard/examples/internal/scripted"
)

const runCount = 100

func main() {
	ctx := context.Background()
	guarded, err := runMany(ctx, true)
	if err != nil {
		log.Fatal(err)
	}
	unguarded, err := runMany(ctx, false)
	if err != nil {
		log.Fatal(err)
	}
	guarded[0].PrintTree(os.Stdout)
	unguarded[0].PrintTotals(os.Stdout, "first run without the guard")
	guarded[0].PrintTotals(os.Stdout, "first run with the guard")
	fmt.Printf("\nOf %d runs, %d matched the bill without the guard and %d with it; in %d of the latter the root ended before a child.\n",
		runCount, count(unguarded, matchesBill), count(guarded, matchesBill), count(guarded, rootEndedEarly))
}

// runMany runs the agent runCount times under one tracer provider.
func runMany(ctx context.Context, guarded bool) (runs []arrivals.Run, err error) {
	model := scripted.Start()
	defer model.Close()

	// A recorder shows when each span leaves the guard. In production, use genaiguard.WithBatcher(exporter).
	backend := tracetest.NewSpanRecorder()
	var processor sdktrace.SpanProcessor = backend
	if guarded {
		processor = genaiguard.New(backend)
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(processor), sdktrace.WithSampler(sdktrace.AlwaysSample()))
	defer func() { err = errors.Join(err, provider.Shutdown(ctx)) }()

	runner, err := newRunner(ctx, model)
	if err != nil {
		return nil, err
	}
	tracing := &tracingHandler{tracer: provider.Tracer("travel-app")}
	for range runCount {
		if err := ask(ctx, runner, tracing, "What should I pack for Lisbon?"); err != nil {
			return nil, err
		}
		// No flush follows: the guard lets go of a span once those beneath it have ended.
		tracing.wait()
		runs = append(runs, arrivals.Run{Billed: model.TakeBill(), Spans: tracetest.SpanStubsFromReadOnlySpans(backend.Ended())})
		backend.Reset()
	}
	return runs, nil
}

func matchesBill(run arrivals.Run) bool {
	return reflect.DeepEqual(run.Arrived(), run.Billed)
}

func rootEndedEarly(run arrivals.Run) bool {
	last := slices.MaxFunc(run.Spans, func(a, b tracetest.SpanStub) int { return a.EndTime.Compare(b.EndTime) })
	return last.Parent.IsValid()
}

func count(runs []arrivals.Run, holds func(arrivals.Run) bool) (n int) {
	for _, run := range runs {
		if holds(run) {
			n++
		}
	}
	return n
}
