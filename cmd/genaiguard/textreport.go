package main

import (
	"cmp"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/render"
)

// maxSourceRows keeps the answer on the screen. The JSON report has every row.
const maxSourceRows = 20

func writeTextReport(w io.Writer, f *findings, colour bool) {
	if f.GenAISpans == 0 {
		fmt.Fprintln(w, f.noGenAI())
	}
	hasTotals := f.GenAISpans > 0 || f.billed != nil
	if hasTotals {
		writeTotals(w, f)
	}
	for _, gap := range f.gaps {
		fmt.Fprintf(w, "The total is incomplete: %s.\n", escapeUnprintable(gap))
	}
	if hasTotals {
		writeRemarks(w, f)
		writeViolations(w, f)
	}
	worst := f.worstTraces()
	for _, t := range worst {
		writeTrace(w, t, colour)
	}
	if rest := f.faultyTraces - len(worst); rest > 0 && len(worst) > 0 {
		fmt.Fprintf(w, "\n%s with violations not drawn; see --traces and --format json.\n", plural(rest, "trace"))
	}
}

func writeTotals(w io.Writer, f *findings) {
	table := tabwriter.NewWriter(w, 0, 0, 0, ' ', tabwriter.AlignRight)
	row := func(label, input, output string) { fmt.Fprintf(table, "%-14s\t%s\t   %s\t\n", label, input, output) }
	tokens := func(label string, u genaiguard.Usage) { row(label, grouped(u.InputTokens), grouped(u.OutputTokens)) }
	row("Tokens", "input", "output")
	tokens("Plain sum", f.PlainSum)
	tokens("Counted total", f.Counted)
	row("Inflation", times(f.PlainSum.InputTokens, f.Counted.InputTokens), times(f.PlainSum.OutputTokens, f.Counted.OutputTokens))
	if f.Ambiguous {
		tokens("At least", f.Low)
	}
	if f.Ambiguous && len(f.gaps) == 0 {
		tokens("At most", f.High)
	}
	if f.billed != nil {
		row("Billed", groupedIfGiven(f.billed.Input), groupedIfGiven(f.billed.Output))
	}
	_ = table.Flush() // w keeps the error for its owner
	fmt.Fprintln(w)
}

func times(plain, counted int64) string {
	if ratio := inflation(plain, counted); ratio != nil {
		return fmt.Sprintf("%.2fx", *ratio)
	}
	return "-"
}

func groupedIfGiven(n *int64) string {
	if n == nil {
		return "-"
	}
	return grouped(*n)
}

func writeRemarks(w io.Writer, f *findings) {
	if f.billed != nil {
		verdict := "differs from the invoice by more than"
		if f.billed.Matches {
			verdict = "matches the invoice within"
		}
		fmt.Fprintf(w, "The counted total %s %.4g%%.\n", verdict, 100*f.billed.Tolerance)
	}
	if f.Ambiguous {
		fmt.Fprintln(w, "The total is ambiguous: the traces do not settle some usage, so it is a best estimate.")
	}
	if f.BareTotal > 0 {
		fmt.Fprintf(w, "Another %s tokens came as a total only, with no split into input and output.\n", grouped(f.BareTotal))
	}
	if f.RepeatedSpans > 0 {
		fmt.Fprintf(w, "Left out of every figure: %s of a span that was already read.\n", plural(f.RepeatedSpans, "repeat"))
	}
	if n := f.ToolIDs["unverified"]; n > 0 {
		fmt.Fprintf(w, "%s could not be verified: the traces do not show what the model asked for.\n", plural(n, "tool-call id"))
	}
}

func writeViolations(w io.Writer, f *findings) {
	read := fmt.Sprintf("%s (%s, %s GenAI)", plural(f.traces, "trace"), plural(f.Spans, "span"), grouped(f.GenAISpans))
	if f.violationCount == 0 {
		fmt.Fprintf(w, "No violations in %s.\n", read)
		return
	}
	fmt.Fprintf(w, "%s in %s of %s:\n", plural(f.violationCount, "violation"), grouped(f.faultyTraces), read)
	rows := f.bySource()
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	width := len(grouped(rows[0].Count))
	for _, row := range rows[:min(len(rows), maxSourceRows)] {
		fmt.Fprintf(table, "  %*s\t%v\t%s\n", width, grouped(row.Count), row.Rule, cmp.Or(render.Text(row.Scope), "(no scope)"))
	}
	_ = table.Flush() // w keeps the error for its owner
	if rest := len(rows) - maxSourceRows; rest > 0 {
		fmt.Fprintf(w, "  … and %s; see --format json\n", plural(rest, "more row"))
	}
}

// writeTrace explains the first violation of each rule, as the rest nearly always share its cure.
func writeTrace(w io.Writer, t genaiguard.TraceReport, colour bool) {
	fmt.Fprintf(w, "\nTrace %v: plain sum %s, counted %s\n", t.TraceID, render.Tokens(t.PlainSum), render.Tokens(t.Counted))
	render.Tree(w, t, colour)
	explained := map[genaiguard.Rule]bool{}
	for _, v := range t.Violations {
		if !explained[v.Rule] {
			explained[v.Rule] = true
			fmt.Fprintf(w, "\n  %v: \"%s\" %s.\n  %s\n", v.Rule, render.Text(v.SpanName), v.Detail, v.Cure)
		}
	}
}
