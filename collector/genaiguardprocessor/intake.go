package genaiguardprocessor

// This file is the way of one batch through the tracker: take, then accept or refuse.

import (
	"slices"
	"time"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/collector/genaiguardprocessor/pdataspan"
)

// take gives each span of b its fate, and holds those that must wait. It goes trace by
// trace, so that the rules read a trace while it is still in the CPU's cache.
func (k *tracker) take(b *batch, now time.Time) {
	for _, scope := range b.scopes {
		scope.source = k.converter.Enter(scope.resource.Resource(), scope.scope.Scope())
	}
	for i := range b.traces {
		t := &b.traces[i]
		t.state = k.stateOf(t.id)
		if b.markSeen(t); len(t.fresh) == 0 {
			continue
		}
		if t.state.facts == nil {
			k.startAtFirstGenAI(t)
		}
		if t.state.facts == nil {
			t.keepLinks()
		} else {
			k.judge(b, t, now)
		}
		k.memory.touch(t.state, now)
	}
}

func (k *tracker) startAtFirstGenAI(t *incomingTrace) {
	for s := range t.unread {
		if k.auditor.IsGenAI(k.convert(s)) {
			k.startFacts(t.state, s.span.StartTimestamp())
			return
		}
	}
}

func (k *tracker) convert(s *incomingSpan) genaiguard.Span {
	k.converter.Reenter(s.scope.source)
	return k.converter.Span(s.span, s.scope.scope.Scope().Name())
}

// keepLinks is for a trace that has shown no GenAI span.
func (t *incomingTrace) keepLinks() {
	t.state.links = slices.Grow(t.state.links, len(t.fresh))
	for s := range t.unread {
		t.state.links = append(t.state.links, link{s.span.SpanID(), s.span.ParentSpanID(), pdataspan.HasRemoteParent(s.span)})
		s.fate = passes
	}
}

func (k *tracker) judge(b *batch, t *incomingTrace, now time.Time) {
	waits, edits := t.state.facts.Receive(func(yield func(genaiguard.Span) bool) {
		for s := range t.unread {
			converted := k.convert(s)
			k.prepare(t.state, &converted, s.identity())
			if !yield(converted) {
				return
			}
		}
	})
	v := k.releaseSettled(t.state, edits, ready)
	for s := range t.unread {
		s.fate = passes
		if waits[0] {
			if s.edit = v.of(s.identity()); s.edit == nil {
				k.hold(b, t.state, s, now)
			}
		}
		waits = waits[1:]
	}
}

func (k *tracker) hold(b *batch, t *traceState, s *incomingSpan, now time.Time) {
	scope := s.scope
	if scope.origin == nil {
		scope.origin = newOrigin(b.request, scope.resource, scope.scope)
	}
	held := &heldSpan{spanIdentity: s.identity(), origin: scope.origin, encoded: encodeSpan(s.span), since: now}
	s.fate, b.held = isHeld, append(b.held, held)
	t.waiting = append(t.waiting, held)
	k.buffer.admit(held)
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
	for i := range b.traces {
		t := &b.traces[i]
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
