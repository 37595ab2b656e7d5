package arrivals

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
)

// PrintTree prints the spans with the tokens that each kept and those that the guard moved aside.
func (r Run) PrintTree(w io.Writer) {
	spans := slices.SortedFunc(slices.Values(r.Spans), func(a, b tracetest.SpanStub) int {
		return a.StartTime.Compare(b.StartTime)
	})
	printRow(w, "span", "in/out", "moved aside", "violations")
	printChildren(w, spans, trace.SpanID{}, "")
	fmt.Fprintln(w)
}

// PrintTotals prints the plain sum beside the bill.
func (r Run) PrintTotals(w io.Writer, label string) {
	arrived := r.Arrived()
	fmt.Fprintf(w, "%-32s arrived %d/%d, billed %d/%d\n", label+":",
		arrived.Input, arrived.Output, r.Billed.Input, r.Billed.Output)
}

func printChildren(w io.Writer, spans tracetest.SpanStubs, parent trace.SpanID, indent string) {
	for _, span := range spans {
		if span.Parent.SpanID() != parent {
			continue
		}
		printRow(w, indent+span.Name, tokens(span, "gen_ai.usage."), tokens(span, "app.aggregate.usage."),
			strings.Join(rulesBroken(span), ", "))
		printChildren(w, spans, span.SpanContext.SpanID(), indent+"  ")
	}
}

func printRow(w io.Writer, name, kept, moved, violations string) {
	row := fmt.Sprintf("%-48s %-8s %-12s %s", name, kept, moved, violations)
	fmt.Fprintln(w, strings.TrimRight(row, " "))
}

func tokens(span tracetest.SpanStub, prefix attribute.Key) string {
	input, output := Value(span, prefix+"input_tokens"), Value(span, prefix+"output_tokens")
	if input.Type() != attribute.INT64 {
		return ""
	}
	return fmt.Sprintf("%d/%d", input.AsInt64(), output.AsInt64())
}
