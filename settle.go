package genaiguard

// This file gives verdicts on a Trace whose spans keep arriving.

import (
	"iter"

	"go.opentelemetry.io/otel/trace"
)

// Settle judges the waiting spans, knowing that more may come. It returns one
// Edit for each call of Add that returned true and has had none, in order.
//
// Spans that have left keep their verdicts: a late parent is judged against them,
// and a late child gives up what its ancestor left with. Early says that the
// caller could not wait until the trace was quiet, so usage is flagged ambiguous
// and ids are not accused.
//
// Settle records metrics and calls the violation handler. It takes time in
// proportion to Len.
func (t *Trace) Settle(early bool) []Edit {
	if early {
		return t.settle(cutShort)
	}
	return t.settle(over)
}

// SettleQuiet is [Trace.Settle] for a trace that has been quiet for a while. Only the
// spans whose verdict may depend on a parent that is known to be missing go on waiting.
func (t *Trace) SettleQuiet() []Edit { return t.settle(quiet) }

// Settling reads a whole trace. So one of more than promptSpans is settled as spans
// arrive only once it has grown by a share of its size.
const (
	promptSpans = 2048
	promptShare = 16
)

// Receive is [Trace.AddAll], and then [Trace.Settle] for only the spans that need wait
// no longer: the model calls, the spans that others explain exactly, and the ids that
// join. The edits are in the order of arrival, and name their spans.
//
// A trace of more than 2,048 spans is settled only each time it has grown by a sixteenth.
func (t *Trace) Receive(spans iter.Seq[Span]) (waits []bool, edits []Edit) {
	f, earlier := t.auditor.workspace(), t.facts.String()
	defer t.auditor.release(f)
	waits = t.addAll(spans, f)
	if t.waiting == 0 || t.spans > promptSpans && int64(t.unsettled) < t.spans/promptShare {
		return waits, nil
	}
	_ = t.unpackInto(f, earlier, t.auditor.recents, true) // only Restore brings bytes from outside
	return waits, t.settleUnpacked(f, justArrived)
}

func (t *Trace) settle(p patience) []Edit {
	if t.waiting == 0 {
		return nil
	}
	f, _ := t.unpack(t.auditor.recents, true) // only Restore brings bytes from outside
	defer t.auditor.release(f)
	return t.settleUnpacked(f, p)
}

func (t *Trace) settleUnpacked(f *finishedTrace, p patience) (edits []Edit) {
	a := t.auditor
	leaving := f.settle(p)
	for _, n := range leaving {
		n.Data.awaited = true
		a.announce(&n.Data.span.outcome, t.id)
	}

	edits = make([]Edit, 0, len(leaving))
	answered := func(e *entry) bool { s := f.entries[e.first].span; return !e.waits || s == nil || s.left }
	for i := range f.entries {
		e := &f.entries[i]
		if !e.waits || !answered(e) || e.first == i && !e.node.Data.awaited {
			continue
		}
		if s := f.entries[e.first].span; s != nil {
			edits = append(edits, s.edit(a.config, t.id))
		} else {
			edits = append(edits, Edit{TraceID: t.id, SpanID: spanID(e.id)})
		}
	}
	t.waiting, t.unsettled = t.waiting-int64(len(edits)), 0
	if t.verdicts = append(t.verdicts[:0], f.packVerdicts()...); len(f.byEnd) < len(f.entries) {
		t.keepOnly(f, func(i int, e *entry) bool { return e.first == i || !answered(e) })
	}
	return edits
}

func (a *Auditor) announce(o *outcome, traceID trace.TraceID) {
	a.metrics().count(o)
	if c := a.config; c.handler != nil {
		for rule := range o.reportedRules(c).all {
			c.callHandler(o.violation(rule, c, traceID))
		}
	}
}
