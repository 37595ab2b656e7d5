package genaiguard

import (
	"bytes"
	"cmp"
	"iter"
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

// Report judges all that was added as one finished trace, with no regard to any
// other. It calls the violation handler, and does not change t.
func (t *Trace) Report() TraceReport { return t.auditor.report(t.judgeAll(newSortedReplies())) }

// Reports judges finished traces as one body, in which a reply counts once even if
// several traces have it. It yields them in the order of their first GenAI spans,
// and sets each element of traces to nil as it goes, to free its memory.
func (a *Auditor) Reports(traces []*Trace) iter.Seq[TraceReport] {
	return func(yield func(TraceReport) bool) {
		slices.SortFunc(traces, func(x, y *Trace) int {
			if x.firstStart != y.firstStart {
				return cmp.Compare(x.firstStart, y.firstStart)
			}
			return bytes.Compare(x.id[:], y.id[:])
		})
		// Judging must keep that order, but can go on while reports are written.
		blocks, stop := make(chan []*finishedTrace, 1), make(chan struct{})
		go judgeInBlocks(traces, blocks, stop)
		defer func() {
			for close(stop); <-blocks != nil; {
			}
		}()
		for block := range blocks {
			for _, judged := range block {
				if !yield(a.report(judged)) {
					return
				}
			}
		}
	}
}

func judgeInBlocks(traces []*Trace, blocks chan<- []*finishedTrace, stop <-chan struct{}) {
	const spansInBlock = 512
	defer close(blocks)
	recents := newSortedReplies()
	for len(traces) > 0 {
		var block []*finishedTrace
		for spans := 0; spans < spansInBlock && len(traces) > 0; traces = traces[1:] {
			block, spans = append(block, traces[0].judgeAll(recents)), spans+traces[0].Len()
			traces[0] = nil
		}
		select {
		case blocks <- block:
		case <-stop:
			return
		}
	}
}

func (t *Trace) judgeAll(recents *recentReplies) *finishedTrace {
	f, _ := t.unpack(recents, false) // only Restore brings bytes from outside
	f.settle(over)
	return f
}

func (a *Auditor) report(judged *finishedTrace) TraceReport {
	report := judged.report()
	if a.release(judged); a.config.handler != nil {
		for _, v := range report.Violations {
			a.config.callHandler(v)
		}
	}
	return report
}
