package genaiguard

import (
	"cmp"
	"slices"
	"time"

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
	// Call says that it is a model or embedding call.
	Call  bool
	Start time.Time
	// Model is the span's model, and Agent the name of its nearest agent.
	Model, Agent string
	// Reported is the span's usage, and Counted what a repair leaves of it.
	Reported, Counted Usage
	// Cost is what a repair leaves of the cost that it reports.
	Cost float64
	// Low and High are its parts of the bounds in [Totals].
	Low, High Usage
	// Missing says that it is a model call whose counts are on no span.
	Missing bool
	// ToolCallVerdict is one of the keys of [Totals.ToolIDs].
	ToolCallID, ToolCallVerdict string
	// Broken lists the rules broken, other than ignored ones.
	Broken []Rule
}

// report lists the spans of a trace that has been judged.
func (t *finishedTrace) report() TraceReport {
	c := t.config
	report := TraceReport{TraceID: t.id, Tree: make([]SpanReport, 0, len(t.byEnd))}
	report.Spans, report.RepeatedSpans = len(t.byEnd), len(t.entries)-len(t.byEnd)
	lowIsUnknown := false
	t.inTreeOrder(func(e *entry, depth int, agent string) {
		report.Tree = append(report.Tree, SpanReport{SpanID: spanID(e.id), Name: e.name, Depth: depth, Start: time.Unix(0, e.start), Agent: agent})
		line, s := &report.Tree[len(report.Tree)-1], e.span
		if s == nil {
			return
		}
		report.addSpan(line, s)
		if owed := t.neverReported(e.node); !owed.IsZero() {
			report.Ambiguous = true
			addUsage(&line.High, usageOfCounts(owed))
			addUsage(&report.High, usageOfCounts(owed))
		}
		for rule := range s.reportedRules(c).all {
			line.Broken = append(line.Broken, rule)
			report.Violations = append(report.Violations, s.violation(rule, c, t.id))
		}
		if edit := s.edit(c, t.id); !edit.Empty() {
			report.Edits = append(report.Edits, edit)
		}
		lowIsUnknown = lowIsUnknown || s.doubtsAnother()
	})
	for i := range t.entries {
		e := &t.entries[i]
		if e.first == i {
			continue
		}
		// Two different spans under one id: the lesser may be a call of its own.
		if copied := e.usage(); copied != t.entries[e.first].usage() && !copied.IsZero() {
			report.Ambiguous = true
			addUsage(&report.High, usageOf(&copied))
		}
	}
	if lowIsUnknown {
		report.Low = Usage{}
	}
	return report
}

// doubtsAnother reports whether this span is flagged for another: an ancestor that had
// left with any count, or a layer of a replay.
func (s *span) doubtsAnother() bool {
	mayBeReplay := s.Role.IsCall() && s.hasLongID() && s.whole.Tokens.IsZero()
	return s.reasons[UsageAmbiguous] == countedAgain || s.flaggedEarlier.has(UsageAmbiguous) && (mayBeReplay || !s.Earlier.Credited.IsZero())
}

// neverReported returns what a span gave up, in an earlier guard, to open calls that
// did not report it.
func (t *finishedTrace) neverReported(n *node) tokens {
	s := n.Data.span
	if s.Earlier == nil || s.Earlier.Unattributed.IsZero() || s.flaggedEarlier.has(UsageAmbiguous) {
		return tokens{}
	}
	var b beneath
	t.gather(n, &b)
	return s.Earlier.Moved.Max(figures{Tokens: s.Earlier.Unattributed}).Less(b.within(delegated)).Tokens
}

// addSpan adds a judged span to the totals, and fills in its line.
func (t *Totals) addSpan(line *SpanReport, s *span) {
	if line.GenAI = s.Role != spanfacts.Plain || s.isCarrier() || s.hadCounts() || s.Invalid != nil; line.GenAI && s.sampled {
		t.GenAISpans++
	}
	if s.toolID != noID {
		line.ToolCallID, line.ToolCallVerdict = s.ID, idVerdictNames[s.toolID]
		t.addToolIDs(line.ToolCallVerdict, 1)
	}
	if !s.sampled {
		return
	}
	line.Call = s.Role.IsCall() && !s.Unconfirmed
	line.Model, line.Reported, line.Counted, line.Cost = s.model(), usageOf(&s.Written), usageOf(&s.keep), s.keep.Cost
	addUsage(&t.PlainSum, line.Reported)
	t.Cost, t.BareTotal = t.Cost+line.Cost, t.BareTotal+s.keep.Bare
	if line.Counted != (Usage{}) {
		addUsage(&t.Counted, line.Counted)
		addUnder(&t.ByModel, line.Model, line.Counted)
		addUnder(&t.ByAgent, line.Agent, line.Counted)
	}

	low, high, excess, inDoubt := s.bounds()
	line.Low, line.High, line.Missing = usageOf(&low), usageOf(&high), s.unreported
	if s.unreported {
		t.MissingCalls++
	}
	if s.unreported || s.Invalid != nil && (s.whole.In == 0 || s.whole.Out == 0) {
		line.High, inDoubt = noBound, true
	}
	if inDoubt {
		t.Ambiguous = true
		addUsage(&t.Unattributed, usageOfCounts(excess))
	}
	addUsage(&t.Low, line.Low)
	addUsage(&t.High, line.High)
}

// bounds returns the least and the most that the span may add to the bill.
func (s *span) bounds() (low, high figures, excess tokens, inDoubt bool) {
	low, high = s.keep, s.keep
	// What an earlier guard only flagged has been judged afresh.
	switch doubtedEarlier := s.flaggedEarlier.has(UsageAmbiguous) && s.settledEarlier(); {
	case doubtedEarlier:
		excess = s.Earlier.Unattributed
		low, high, inDoubt = figures{}, high.Max(s.Earlier.Moved), true
		if s.Earlier.Moved.IsZero() {
			high.Tokens = high.Tokens.Plus(excess)
		}
	case s.broken.has(UsageAmbiguous):
		low, high, excess, inDoubt = figures{}, high.Max(s.whole), s.excess, true
	}
	// These could be all input, or all output.
	unsplit := high.Bare
	if inDoubt {
		unsplit = max(unsplit, s.Total-high.In-high.Out)
	}
	high.In, high.Out = high.In+unsplit, high.Out+unsplit
	return low, high, excess, inDoubt || unsplit > 0
}

// inTreeOrder visits each span before its descendants, and siblings by their start,
// with the name of its nearest agent.
func (t *finishedTrace) inTreeOrder(visit func(e *entry, depth int, agent string)) {
	type step struct {
		*entry
		depth int
		agent string
	}
	stack := make([]step, 0, 16)
	sortFrom := func(first int) {
		slices.SortFunc(stack[first:], func(a, b step) int { return cmp.Or(cmp.Compare(b.start, a.start), cmp.Compare(b.id, a.id)) })
	}
	for _, e := range t.byEnd {
		if parent := e.node.Parent; parent == nil || parent.Data.missing {
			stack = append(stack, step{entry: e})
		}
	}
	for sortFrom(0); len(stack) > 0; {
		at := stack[len(stack)-1]
		if stack = stack[:len(stack)-1]; at.span != nil && at.span.Role == spanfacts.Agent {
			at.agent = cmp.Or(at.span.Subject, at.name)
		}
		visit(at.entry, at.depth, at.agent)
		first := len(stack)
		for child := range at.node.Children {
			if !child.Data.missing {
				stack = append(stack, step{t.entryOf(child), at.depth + 1, at.agent})
			}
		}
		sortFrom(first)
	}
}
