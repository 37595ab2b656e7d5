package genaiguard

import (
	"bytes"
	"slices"

	"go.opentelemetry.io/otel/trace"
)

// Audit applies the guard's rules to finished traces, and changes no span.
//
// The spans may come in any order. A repeated span id counts once, a parent cycle
// is cut, and a span whose parent is missing is judged as far as the rest allows.
func Audit(spans []Span, opts ...Option) Report {
	auditor := newAuditor(usableConfig(opts))
	var traces []*Trace
	byID := map[trace.TraceID]*Trace{}
	for i := range spans {
		id := spans[i].TraceID
		if byID[id] == nil {
			byID[id] = auditor.NewTrace(id)
			traces = append(traces, byID[id])
		}
		byID[id].Add(spans[i])
	}

	report := Report{Traces: slices.AppendSeq(make([]TraceReport, 0, len(traces)), auditor.Reports(traces))}
	slices.SortFunc(report.Traces, func(a, b TraceReport) int { return bytes.Compare(a.TraceID[:], b.TraceID[:]) })
	for i := range report.Traces {
		t := &report.Traces[i]
		report.Add(t.Totals)
		report.Violations = append(report.Violations, t.Violations...)
		report.Edits = append(report.Edits, t.Edits...)
	}
	return report
}
