// Command planner runs a planner, a sub-agent and a worker against a scripted
// model, and prints what a backend receives without the guard and with it.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard"
)

func main() {
	if err := compare(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func compare(w io.Writer) error {
	fmt.Fprintln(w, "Without the guard")
	backend := tracetest.NewSpanRecorder()
	if err := run(w, backend, backend); err != nil {
		return err
	}

	fmt.Fprintln(w, "\nWith the guard")
	backend = tracetest.NewSpanRecorder()
	// The tree shows the violations, so the handler need not log them.
	guard := genaiguard.New(backend, genaiguard.WithViolationHandler(func(genaiguard.Violation) {}))
	return run(w, guard, backend)
}

func run(w io.Writer, processor sdktrace.SpanProcessor, backend *tracetest.SpanRecorder) error {
	ctx := context.Background()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSampler(sdktrace.AlwaysSample()), sdktrace.WithSpanProcessor(processor))
	a := app{tracer: provider.Tracer("planner")}
	a.planner(ctx)
	if err := provider.Shutdown(ctx); err != nil {
		return err
	}

	var sum genaiguard.Usage
	printTree(w, backend.Ended(), trace.SpanID{}, 1, &sum)
	fmt.Fprintf(w, "  a dashboard sums %d in / %d out; the bill is %d in / %d out\n",
		sum.InputTokens, sum.OutputTokens, a.bill.InputTokens, a.bill.OutputTokens)
	return nil
}

// printTree prints the children of parent as a backend sees them, and adds up their usage.
func printTree(w io.Writer, spans []sdktrace.ReadOnlySpan, parent trace.SpanID, depth int, sum *genaiguard.Usage) {
	for _, span := range spans {
		if span.Parent().SpanID() != parent {
			continue
		}
		attrs := attribute.NewSet(span.Attributes()...)
		var notes []string
		if id, ok := attrs.Value("gen_ai.tool.call.id"); ok {
			notes = append(notes, "id "+id.AsString())
		}
		if input, ok := attrs.Value("gen_ai.usage.input_tokens"); ok {
			output, _ := attrs.Value("gen_ai.usage.output_tokens")
			sum.InputTokens += input.AsInt64()
			sum.OutputTokens += output.AsInt64()
			notes = append(notes, fmt.Sprintf("%d in / %d out", input.AsInt64(), output.AsInt64()))
		}
		if rules, ok := attrs.Value("genaiguard.violations"); ok {
			notes = append(notes, fmt.Sprint(rules.AsStringSlice()))
		}
		fmt.Fprintf(w, "%-31s%s\n", strings.Repeat("  ", depth)+span.Name(), strings.Join(notes, "  "))
		printTree(w, spans, span.SpanContext().SpanID(), depth+1, sum)
	}
}
