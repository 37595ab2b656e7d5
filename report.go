package genaiguard

import (
	"cmp"
	"slices"

	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard/internal/spanfacts"
)

// Report is the result of [Audit].
type Report struct {
	Totals
	// Traces is in the order of the trace ids.
	Traces     []TraceReport
	Violations []Violation
	Edits      []Edit
}

// TraceReport is the result for one trace.
type TraceReport struct {
	TraceID trace.TraceID
	Totals
	// Tree lists each span before its descendants, and siblings by their start.
	Tree       []SpanReport
	Violations []Violation
	// Edits has an entry for each span that the guard would change or withhold.
	Edits []Edit
}

// SpanReport is one span in a [TraceReport].
type SpanReport struct {
	SpanID trace.SpanID
	Name   string
	// Depth is 0 for a span whose parent is not in the trace.
	Depth int
	// GenAI says that the span has a GenAI role, or usage.
	GenAI bool
	// Reported is the span's usage, and Counted what a repair leaves of it.
	Reported, Counted Usage
	// ToolCallVerdict is one of the keys of [Totals.ToolIDs].
	ToolCallID, ToolCallVerdict string
	// Broken lists the rules broken, other than ignored ones.
	Broken []Rule
}

// Report judges all that was added as one finished trace. It calls the violation
// handler, and does not change t.
func (t *Trace) Report() TraceReport {
	c := t.auditor.config
	p := t.auditor.replays.Get().(*replay)
	defer t.auditor.release(p)
	p.run(t, finishedSpans, false)

	report := TraceReport{TraceID: t.id, Tree: make([]SpanReport, 0, len(p.ends))}
	report.Spans, report.RepeatedSpans = len(p.ends), len(p.entries)-len(p.ends)
	p.walk(func(i int32, depth int, agent string) {
		e, r := &p.entries[i], p.spans[i].record
		span := SpanReport{SpanID: spanID(e.id), Name: e.name, Depth: depth}
		if r != nil {
			report.addSpan(&span, r, agent)
			for rule := range r.reportedRules(c).all {
				span.Broken = append(span.Broken, rule)
				report.Violations = append(report.Violations, r.violation(rule, c, t.id))
			}
			if edit := r.edit(c, t.id); !edit.Empty() {
				report.Edits = append(report.Edits, edit)
			}
		}
		report.Tree = append(report.Tree, span)
	})
	for i := range p.entries {
		// Two different spans under one id: the lesser may be a call of its own.
		if copied, counted := p.entries[i].usage(), p.entries[p.spans[i].first].usage(); copied != counted && !copied.IsZero() {
			report.Ambiguous, report.High = true, report.High.plus(usageOf(copied))
		}
	}
	if c.handler != nil {
		for _, v := range report.Violations {
			c.callHandler(v)
		}
	}
	return report
}

// addSpan adds a judged span to the totals, and fills in its line.
func (t *Totals) addSpan(span *SpanReport, r *record, agent string) {
	if span.GenAI = r.Role != spanfacts.Plain || r.carried() || r.hasInvalidCount(); span.GenAI && r.sampled {
		t.GenAISpans++
	}
	if r.toolID != noID {
		span.ToolCallID, span.ToolCallVerdict = r.ID, idVerdictNames[r.toolID]
		t.ToolIDs = added(t.ToolIDs, span.ToolCallVerdict, 1, addInts)
	}
	if !r.sampled {
		return
	}
	kept := usageOf(r.keep)
	span.Reported, span.Counted = usageOf(r.Usage), kept
	t.PlainSum, t.Counted, t.BareTotal = t.PlainSum.plus(span.Reported), t.Counted.plus(kept), t.BareTotal+r.keep.Bare
	if kept != (Usage{}) {
		t.ByModel, t.ByAgent = added(t.ByModel, r.Model, kept, Usage.plus), added(t.ByAgent, agent, kept, Usage.plus)
	}

	low, high, excess := r.keep, r.keep, r.excess
	// What an earlier guard only flagged has been judged afresh.
	doubtedEarlier := r.brokeEarlier().has(UsageAmbiguous) && (r.settledEarlier() || !r.isCarrier())
	if doubtedEarlier {
		excess = r.Rare.Unattributed
	}
	if doubtedEarlier || r.broken.has(UsageAmbiguous) {
		t.Ambiguous, t.Unattributed = true, t.Unattributed.plus(usageOf(excess))
		if low = (tokens{}); r.keep.IsZero() {
			if high = excess; r.doubt == causeHiddenGap {
				high = r.Usage
			}
		}
	}
	if bare := r.keep.Bare; bare > 0 { // it could be all input, or all output
		t.Ambiguous, high = true, tokens{In: bare, Out: bare}
	}
	t.Low, t.High = t.Low.plus(usageOf(low)), t.High.plus(usageOf(high))
}

// walk visits the spans in tree order, with the name of the nearest agent.
func (p *replay) walk(visit func(i int32, depth int, agent string)) {
	entries := p.entries
	// Sorted by parent, each span's children are a run; the last sibling comes
	// first, as a stack wants them.
	order := slices.Clone(p.ends)
	slices.SortFunc(order, func(a, b int32) int {
		if x, y := p.spans[a].parent, p.spans[b].parent; x != y {
			return cmp.Compare(x, y)
		}
		return cmp.Or(cmp.Compare(entries[b].start, entries[a].start), cmp.Compare(entries[b].id, entries[a].id))
	})
	type step struct {
		index int32
		depth int
		agent string
	}
	stack := make([]step, 0, 16)
	pushChildren := func(parent int32, depth int, agent string) {
		at, _ := slices.BinarySearchFunc(order, parent, func(i, parent int32) int { return cmp.Compare(p.spans[i].parent, parent) })
		for ; at < len(order) && p.spans[order[at]].parent == parent; at++ {
			stack = append(stack, step{order[at], depth, agent})
		}
	}
	for pushChildren(-1, 0, ""); len(stack) > 0; {
		s := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if e := &entries[s.index]; e.facts != nil && e.facts.Role == spanfacts.Agent {
			s.agent = cmp.Or(e.facts.Subject, e.name)
		}
		visit(s.index, s.depth, s.agent)
		pushChildren(s.index, s.depth+1, s.agent)
	}
}
