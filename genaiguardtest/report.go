package genaiguardtest

import (
	"fmt"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/render"
)

// maxShown limits each list in a failure: of traces, violations and span names.
const maxShown = 5

// caveats says why a test that passes may have proved little.
func caveats(report genaiguard.Report, recorder *tracetest.SpanRecorder) (notes []string) {
	if report.GenAISpans == 0 {
		notes = append(notes, fmt.Sprintf("no GenAI span was seen among %d, so nothing was checked. "+
			"Give TracerProvider() to the code under test, or use WithGlobal.", report.Spans))
	}
	var live []string
	for _, span := range recorder.Started() {
		if span.IsRecording() {
			live = append(live, render.Text(span.Name()))
		}
	}
	if len(live) > 0 {
		notes = append(notes, fmt.Sprintf("%s never ended, and went unchecked: %s.",
			count(len(live), "span"), strings.Join(live[:min(len(live), maxShown)], ", ")))
	}
	if n := report.ToolIDs["unverified"]; n > 0 {
		notes = append(notes, count(n, "tool-call id")+" could not be verified. "+
			"Call genaiguard.RecordToolCalls on the model span, or turn on content capture.")
	}
	return notes
}

func failuresOf(report genaiguard.Report, expected []genaiguard.Rule, billed *genaiguard.Usage) (failures []string) {
	violations := report.Violations
	for _, rule := range expected {
		if !slices.ContainsFunc(violations, func(v genaiguard.Violation) bool { return v.Rule == rule }) {
			failures = append(failures, fmt.Sprintf("expected a violation of %v, and there was none", rule))
		}
	}

	byTrace := map[trace.TraceID][]genaiguard.Violation{}
	for _, v := range violations {
		if v.Action == genaiguard.Reject && !slices.Contains(expected, v.Rule) {
			byTrace[v.TraceID] = append(byTrace[v.TraceID], v)
		}
	}
	shown := 0
	for _, t := range report.Traces {
		if found := byTrace[t.TraceID]; len(found) > 0 && shown < maxShown {
			failures = append(failures, diagnose(t, found))
			shown++
		}
	}
	if len(byTrace) > shown {
		failures = append(failures, count(len(byTrace)-shown, "more trace")+" had violations")
	}

	if billed != nil {
		if err := report.Reconcile(*billed, 0); err != nil {
			failures = append(failures, strings.TrimPrefix(err.Error(), "genaiguard: "))
		}
	}
	return failures
}

// diagnose draws a trace with the spans that failed the test marked.
func diagnose(t genaiguard.TraceReport, violations []genaiguard.Violation) string {
	broken := map[trace.SpanID][]genaiguard.Rule{}
	for _, v := range violations {
		broken[v.SpanID] = append(broken[v.SpanID], v.Rule)
	}
	for i := range t.Tree {
		t.Tree[i].Broken = broken[t.Tree[i].SpanID]
	}

	var b strings.Builder
	fmt.Fprintf(&b, "%s in trace %v\n\n", count(len(violations), "violation"), t.TraceID)
	render.Tree(&b, t, false)
	fmt.Fprintf(&b, "\nplain sum %s, counted %s\n", render.Tokens(t.PlainSum), render.Tokens(t.Counted))
	for _, v := range violations[:min(len(violations), maxShown)] {
		fmt.Fprintf(&b, "\n%v: %q %s.\ncure: %s\n", v.Rule, render.Text(v.SpanName), v.Detail, v.Cure)
	}
	return b.String()
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
