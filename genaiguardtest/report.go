package genaiguardtest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/render"
	"github.com/genaiguard/genaiguard/unread"
)

// maxShown limits each list in a failure: of traces, violations and span names.
const maxShown = 5

// expectations is what the test has asked for.
type expectations struct {
	rules         []genaiguard.Rule
	billed        *genaiguard.Usage
	allowsNoGenAI bool
}

// outcome is what the test's spans came to.
type outcome struct {
	genaiguard.Report
	unread  unread.Findings
	started []sdktrace.ReadWriteSpan
}

// caveats says why a test that passes may have proved little.
func (o *outcome) caveats() (notes []string) {
	var live []string
	for _, span := range o.started {
		if span.IsRecording() {
			live = append(live, render.Text(span.Name()))
		}
	}
	if len(live) > 0 {
		notes = append(notes, fmt.Sprintf("%s never ended, and went unchecked: %s.",
			count(len(live), "span"), strings.Join(live[:min(len(live), maxShown)], ", ")))
	}
	if n := o.ToolIDs["unverified"]; n > 0 {
		notes = append(notes, count(n, "tool-call id")+" could not be verified. "+
			"Call genaiguard.RecordToolCalls on the model span, or turn on content capture.")
	}
	if len(o.unread) > 0 && !o.unread.HideAll(o.Totals) {
		notes = append(notes, "the total may be too low, as "+o.describeUnread())
	}
	return notes
}

func (o *outcome) failures(expected expectations) (failures []string) {
	switch {
	case o.unread.HideAll(o.Totals):
		failures = append(failures, "nothing was counted, yet "+o.describeUnread())
	case o.GenAISpans == 0 && !expected.allowsNoGenAI:
		failures = append(failures, fmt.Sprintf("no GenAI span was seen among %d, so nothing was checked. "+
			"Give TracerProvider() to the code under test, or use WithGlobal. If none is expected, use AllowNoGenAI.", o.Spans))
	}
	for _, rule := range expected.rules {
		if !slices.ContainsFunc(o.Violations, func(v genaiguard.Violation) bool { return v.Rule == rule }) {
			failures = append(failures, fmt.Sprintf("expected a violation of %v, and there was none", rule))
		}
	}
	failures = append(failures, o.diagnoses(expected.rules)...)
	if expected.billed != nil {
		if err := o.Reconcile(*expected.billed, 0); err != nil {
			failures = append(failures, strings.ReplaceAll(err.Error(), "genaiguard: ", "")+o.drawCounted())
		}
	}
	return failures
}

func (o *outcome) describeUnread() string {
	var b strings.Builder
	b.WriteString("these keys look like token counts and are not read:\n\n")
	for _, scope := range o.unread {
		fmt.Fprintf(&b, "  %v\n", scope)
	}
	fmt.Fprintf(&b, "\nTo read them, check this guess and give it to WithOptions, and to your guard:\n\n%s", o.unread.Go())
	return b.String()
}

// diagnoses explains each trace that has a violation which fails the test.
func (o *outcome) diagnoses(expected []genaiguard.Rule) (diagnoses []string) {
	more := 0
	for _, t := range o.Traces {
		failing := slices.DeleteFunc(slices.Clone(t.Violations), func(v genaiguard.Violation) bool {
			return v.Action != genaiguard.Reject || slices.Contains(expected, v.Rule)
		})
		switch {
		case len(failing) == 0:
		case len(diagnoses) == maxShown:
			more++
		default:
			diagnoses = append(diagnoses, diagnose(t, failing))
		}
	}
	if more > 0 {
		diagnoses = append(diagnoses, count(more, "more trace")+" had violations")
	}
	return diagnoses
}

func diagnose(t genaiguard.TraceReport, violations []genaiguard.Violation) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s in trace %v\n\n", count(len(violations), "violation"), t.TraceID)
	drawTree(&b, t, violations)
	fmt.Fprintf(&b, "\nplain sum %s, counted %s\n", render.Tokens(t.PlainSum), render.Tokens(t.Counted))
	for _, v := range violations[:min(len(violations), maxShown)] {
		fmt.Fprintf(&b, "\n%v: %q %s.\ncure: %s\n", v.Rule, render.Text(v.SpanName), v.Detail, v.Cure)
	}
	return b.String()
}

// drawCounted draws the traces behind the total, starting with those that lack the most calls' usage.
func (o *outcome) drawCounted() string {
	traces := slices.DeleteFunc(slices.Clone(o.Traces), func(t genaiguard.TraceReport) bool { return t.GenAISpans == 0 })
	slices.SortFunc(traces, func(a, b genaiguard.TraceReport) int {
		return cmp.Or(cmp.Compare(b.MissingCalls, a.MissingCalls), a.Tree[0].Start.Compare(b.Tree[0].Start))
	})
	var b strings.Builder
	b.WriteString("\n")
	for _, t := range traces[:min(len(traces), maxShown)] {
		fmt.Fprintf(&b, "\ntrace %v counts %s\n", t.TraceID, render.Tokens(t.Counted))
		drawTree(&b, t, nil)
	}
	if rest := len(traces) - maxShown; rest > 0 {
		fmt.Fprintf(&b, "\n%s not drawn\n", count(rest, "more trace"))
	}
	return b.String()
}

// drawTree marks only the given violations, as the test has accepted the others.
func drawTree(b *strings.Builder, t genaiguard.TraceReport, violations []genaiguard.Violation) {
	broken := map[trace.SpanID][]genaiguard.Rule{}
	for _, v := range violations {
		broken[v.SpanID] = append(broken[v.SpanID], v.Rule)
	}
	t.Tree = slices.Clone(t.Tree)
	for i := range t.Tree {
		t.Tree[i].Broken = broken[t.Tree[i].SpanID]
	}
	render.Tree(b, t, false)
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
