package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/unread"
)

// findings sums up the reports of many traces.
type findings struct {
	maxWorst       uint
	keepViolations bool

	genaiguard.Totals
	traces, faultyTraces, violationCount int

	counts     map[source]int
	violations [][]genaiguard.Violation // by trace, which spares copying a long list as it grows
	worst      []genaiguard.TraceReport
	billed     *reconciliation
	unread     unread.Findings
	// gaps says why spans are known to be missing from the input.
	gaps []string
	// refused says that run turned spans away, which may have had violations.
	refused bool
}

// A source is a rule and the instrumentation that broke it.
type source struct {
	Rule  genaiguard.Rule `json:"rule"`
	Scope string          `json:"scope"`
}

type sourceCount struct {
	source
	Count int `json:"count"`
}

func (f *findings) add(report genaiguard.TraceReport) {
	f.Add(report.Totals)
	f.traces++
	if len(report.Violations) == 0 {
		return
	}
	f.faultyTraces++
	f.violationCount += len(report.Violations)
	if f.counts == nil {
		f.counts = map[source]int{}
	}
	for _, v := range report.Violations {
		f.counts[source{v.Rule, v.Scope}]++
	}
	if f.keepViolations {
		f.violations = append(f.violations, report.Violations)
	}
	if f.worst = append(f.worst, report); uint(len(f.worst)/2) > f.maxWorst {
		f.worstTraces()
	}
}

// worstTraces ranks by tokens counted twice, then by violations, and forgets the rest.
func (f *findings) worstTraces() []genaiguard.TraceReport {
	slices.SortStableFunc(f.worst, func(a, b genaiguard.TraceReport) int {
		return cmp.Or(cmp.Compare(surplus(b.Totals), surplus(a.Totals)), cmp.Compare(len(b.Violations), len(a.Violations)))
	})
	f.worst = f.worst[:min(uint(len(f.worst)), f.maxWorst)]
	return f.worst
}

func surplus(t genaiguard.Totals) int64 {
	return t.PlainSum.InputTokens - t.Counted.InputTokens + t.PlainSum.OutputTokens - t.Counted.OutputTokens
}

// bySource puts the commonest first.
func (f *findings) bySource() []sourceCount {
	var rows []sourceCount
	for s, count := range f.counts {
		rows = append(rows, sourceCount{s, count})
	}
	slices.SortFunc(rows, func(a, b sourceCount) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Scope, b.Scope))
	})
	return rows
}

func (f *findings) clean() bool {
	return f.violationCount == 0 && !f.refused && !f.readsNothing() && (f.billed == nil || f.billed.matches())
}

// readsNothing says that the spans' only counts are under keys that are not read.
func (f *findings) readsNothing() bool { return f.unread.HideAll(f.Totals) }

// hasUpperBound is false where tokens are known to be on no span, or on none that was read.
func (f *findings) hasUpperBound() bool { return isBounded(f.High) && !f.readsNothing() }

// whyNoTokens explains a total of zero that no violation does, and is otherwise empty.
func (f *findings) whyNoTokens() string {
	switch {
	case f.GenAISpans == 0:
		return f.noGenAI()
	case f.PlainSum == genaiguard.Usage{} && !f.Ambiguous && len(f.unread) == 0:
		return "No span has a token count. Some frameworks trace only agents and tools: instrument the model's client too."
	}
	return ""
}

func (f *findings) noGenAI() string {
	if len(f.unread) > 0 {
		return fmt.Sprintf("No known GenAI span among the %s in %s.", plural(f.Spans, "span"), plural(f.traces, "trace"))
	}
	return fmt.Sprintf("No GenAI span among the %s in %s, so there are no tokens to count.", plural(f.Spans, "span"), plural(f.traces, "trace"))
}

// inflation is how many times too large the plain sum is. It has no value when nothing is counted.
func inflation(plain, counted int64) *float64 {
	if counted == 0 {
		return nil
	}
	return new(float64(plain) / float64(counted))
}
