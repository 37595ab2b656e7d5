package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/render"
)

// maxSourceRows keeps the answer on the screen. The JSON report has every row.
const maxSourceRows = 20

func writeTextReport(w io.Writer, f *findings, colour bool) {
	if why := f.whyNoTokens(); why != "" {
		fmt.Fprintln(w, why)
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
	writeUnread(w, f)
}

func writeTotals(w io.Writer, f *findings) {
	// Cached and reasoning tokens, and cost, have a column only where there are any.
	var shown []int
	for i, figure := range figures {
		if !figure.isDetail || figure.of(f.PlainSum) > 0 || f.billed != nil && f.billed.tokens[i] != nil {
			shown = append(shown, i)
		}
	}
	var rows [][]string
	row := func(label string, cell func(i int) string) {
		cells := []string{label}
		for _, i := range shown {
			cells = append(cells, cell(i))
		}
		rows = append(rows, cells)
	}
	tokens := func(label string, u genaiguard.Usage) {
		row(label, func(i int) string { return grouped(figures[i].of(u)) })
	}

	row("Tokens", func(i int) string { return figures[i].name })
	tokens("Plain sum", f.PlainSum)
	tokens("Counted total", f.Counted)
	if f.Cost > 0 {
		rows[0], rows[2] = append(rows[0], "cost"), append(rows[2], costText(f.Cost))
	}
	row("Inflation", func(i int) string { return times(figures[i].of(f.PlainSum), figures[i].of(f.Counted)) })
	if f.Ambiguous {
		tokens("At least", f.Low)
	}
	if f.Ambiguous && len(f.gaps) == 0 && f.hasUpperBound() {
		tokens("At most", f.High)
	}
	if f.billed != nil {
		row("Billed", func(i int) string { return groupedIfGiven(f.billed.tokens[i]) })
	}
	// The first figure is set close to the labels, and the others further apart.
	for _, cells := range rows {
		for i := 2; i < len(cells); i++ {
			cells[i] = "  " + cells[i]
		}
	}
	writeTable(w, rows, 1, " ")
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
	switch {
	case f.billed == nil:
	case f.billed.matches():
		fmt.Fprintf(w, "The counted total matches the invoice within %.4g%%.\n", 100*f.billed.tolerance)
	default:
		fmt.Fprintf(w, "The counted total differs from the invoice by more than %.4g%% in: %s.\n", 100*f.billed.tolerance, strings.Join(f.billed.differing, ", "))
	}
	if f.Ambiguous {
		fmt.Fprintln(w, "The total is ambiguous: the traces do not settle some usage, so it is a best estimate.")
	}
	if f.MissingCalls > 0 {
		fmt.Fprintf(w, "It has no upper bound: the tokens of %s are on no span.\n", plural(f.MissingCalls, "model call"))
	} else if !isBounded(f.High) {
		fmt.Fprintln(w, "It has no upper bound: some count is not a usable number.")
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
