package genaiguardprocessor

// This file is the way of one batch through the tracker: take, then accept or refuse.

import (
	"time"

	"github.com/genaiguard/genaiguard/collector/genaiguardprocessor/pdataspan"
)

// Settling reads a whole trace. So one of more than promptSpans is settled inside a
// request only once it has grown by a share of its size.
const (
	promptSpans = 2048
	promptShare = 16
)

// take gives each span of b its fate, and holds those that must wait.
func (k *tracker) take(b *batch, now time.Time) {
	for _, t := range b.traces {
		t.state, t.fresh = k.stateOf(t.id), make([]fingerprint, 0, t.size)
	}
	b.markDuplicates()
	// Two passes, so that a plain span is treated the same whether it comes before or
	// after the first GenAI span of its trace.
	k.addToFacts(b, true)
	k.addToFacts(b, false)
	for _, t := range b.traces {
		if state := t.state; state.facts != nil && len(t.fresh) > 0 &&
			(state.spans() <= promptSpans || int(state.unsettled) >= state.spans()/promptShare) {
			t.verdicts = k.settle(state, ready)
		}
	}
	for i := range b.scopes {
		k.holdUnsettled(b, &b.scopes[i], now)
	}
	for _, t := range b.traces {
		if len(t.fresh) > 0 {
			k.memory.touch(t.state, now)
		}
	}
}

func (b *batch) markDuplicates() {
	for i := range b.spans {
		switch s := &b.spans[i]; {
		case s.trace == nil:
		case s.fate == isDuplicate || s.trace.state.hasSeen(s.fingerprint):
			s.fate = isDuplicate
			b.duplicates++
		default:
			s.trace.fresh = append(s.trace.fresh, s.fingerprint)
		}
	}
}

// addToFacts reads the spans of GenAI traces. The first pass finds out which those
// are, and the second keeps links for the others.
func (k *tracker) addToFacts(b *batch, firstPass bool) {
	for _, scope := range b.scopes {
		k.converter.Enter(scope.resource.Resource(), scope.scope.Scope())
		for i := range scope.spans {
			s := &scope.spans[i]
			if s.fate != unread {
				continue
			}
			t := s.trace.state
			if t.facts == nil && !firstPass {
				t.links = append(t.links, link{s.span.SpanID(), s.span.ParentSpanID(), pdataspan.HasRemoteParent(s.span)})
				s.fate = passes
				continue
			}
			converted := k.converter.Span(s.span, scope.scope.Scope().Name())
			if t.facts == nil && !k.auditor.IsGenAI(converted) {
				continue
			}
			s.fate = passes
			if k.add(t, &converted, s.identity()) {
				s.fate = needsVerdict
			}
		}
	}
}

func (k *tracker) holdUnsettled(b *batch, scope *incomingScope, now time.Time) {
	for i := range scope.spans {
		s := &scope.spans[i]
		if s.fate != needsVerdict {
			continue
		}
		if s.edit = s.trace.verdicts.of(s.identity()); s.edit != nil {
			s.fate = passes
			continue
		}
		if scope.origin == nil {
			scope.origin = newOrigin(b.request, scope.resource, scope.scope)
		}
		held := &heldSpan{spanIdentity: s.identity(), origin: scope.origin, encoded: encodeSpan(s.span), since: now}
		s.fate, b.held = isHeld, append(b.held, held)
		s.trace.state.waiting = append(s.trace.state.waiting, held)
		k.buffer.admit(held)
	}
}

// accept notes that the spans of b have been passed on, or are the processor's to deliver.
func (k *tracker) accept(b *batch, now time.Time) {
	k.buffer.accept(b.request)
	k.conclude(b, now, func(t *incomingTrace) { t.state.see(t.fresh...) })
}

// refuse leaves the spans of b to its sender. Their facts stay, so that a span that
// comes again gets the same verdict.
func (k *tracker) refuse(b *batch, now time.Time) {
	for _, s := range b.held {
		k.buffer.discard(s)
	}
	k.conclude(b, now, func(t *incomingTrace) {
		t.state.removeWaiting(func(s *heldSpan) bool { return s.origin.request == b.request })
	})
}

// conclude changes the traces of b that are still remembered.
func (k *tracker) conclude(b *batch, now time.Time, change func(*incomingTrace)) {
	for _, t := range b.traces {
		if t.state.shelf == nil || len(t.fresh) == 0 {
			continue
		}
		change(t)
		if k.memory.update(t.state); t.state.spans() > maxTraceSpans {
			k.forget(t.state, traceTooLarge, now)
		}
	}
	k.enforceLimits(now)
}
