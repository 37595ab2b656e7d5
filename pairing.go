package genaiguard

// This file makes a reply count once, as each of its spans is judged.

import (
	"slices"
	"time"

	"github.com/genaiguard/genaiguard/internal/spanfacts"
)

// mayHaveTwin is true of calls, and of spans without a role, which may be calls.
func mayHaveTwin(s *span) bool {
	return (s.Role.IsCall() || s.Role == spanfacts.Plain) && (s.silent || s.hadCounts())
}

// pairTwin makes a judged call give up what an earlier span has of its reply, and
// remembers it for later ones.
func (t *traceTree) pairTwin(n *node) {
	s, recents := n.Data.span, t.recents
	call, now := t.replyAt(n), recents.now()
	recents.mu.Lock()
	defer recents.mu.Unlock()
	recents.noteScope(call)
	t.noteScope(s)

	switch call.absorbed = t.absorbedEarlier[s.id]; {
	case s.Earlier != nil && s.Earlier.DuplicateOf.IsValid():
		t.notePairedEarlier(n, call, now)
		return
	case s.silent && s.whole.Tokens.IsZero():
		if s.silent = !t.coverSilent(n, call); s.silent {
			t.listReply(n, call)
		}
		return
	case s.whole.Tokens.IsZero(), s.copyOfOthers:
		return
	case s.keep.Tokens != s.whole.Tokens:
		if s.hasLongID() && s.why == repeatsBeneath && s.Role.IsCall() {
			t.pairOuterLayer(n, call, now)
		}
		return
	}

	earlier, found := t.findTwin(n, call, now)
	switch {
	case !found || s.settledEarlier():
		s.uncertain = !found && t.manyScopes && s.start.before(t.forgottenUntil)
	case earlier.isReplay:
		t.stripReplay(n, call, &earlier, now)
		return
	case t.yieldToTwin(n, &earlier):
		return
	}
	if s.hasLongID() {
		recents.addResponse(call, true, now)
	}
	t.coverSilent(n, call)
	t.listReply(n, call)
	recents.addReply(call, now)
	t.stripCopyingSteps(n, call)
}

// stripCopyingSteps takes a call's usage off the steps that ended before it, as
// those of a stream do, and have not left.
func (t *traceTree) stripCopyingSteps(n *node, call *reply) {
	for i := len(t.replies) - 2; i >= max(len(t.replies)-maxStepsBack, 0) && call.start.before(t.replies[i].latestEnd); i-- {
		step := t.replies[i]
		if s := step.node.Data.span; passesOnReply(call, step.reply) && s.twin == nil && canMerge(s, n.Data.span) && !inOneLine(step.node, n) {
			t.replies, s.reply = slices.Delete(t.replies, i, i+1), nil
			t.yieldToTwin(step.node, twinAt(n, call))
		}
	}
}

// pairOuterLayer is for a call that has left its tokens to an inner layer, which may
// lack the id that shows the reply to be counted already.
func (t *traceTree) pairOuterLayer(n *node, call *reply, now time.Duration) {
	s := n.Data.span
	earlier, found := t.findResponse(call, s.ID, now)
	if !found || s.sampled && !earlier.sampled {
		t.recents.addResponse(call, false, now)
	}
	// Any other span with the id may have given its tokens up to the inner layer.
	isReplay := earlier.isReplay && (earlier.node == nil || !earlier.node.IsBeneath(n))
	if keptInOtherTrace := earlier.kept && t.Find(earlier.spanID) == nil; !isReplay && !keptInOtherTrace {
		return
	}
	if earlier.sampled || !s.sampled {
		s.keep = s.keep.Min(s.whole.Less(earlier.figures))
		s.standsFor = s.keep
	}
	for layer := range descendants(n) {
		if inner := layer.Data.span; inner != nil && inner.judged && !inner.hasLongID() && !inner.keep.Tokens.IsZero() {
			t.stripLayer(s, layer, earlier)
		}
	}
}

// stripReplay takes a reply that was given earlier off a call, and off its twin, which
// may lack the id and may come later.
func (t *traceTree) stripReplay(n *node, call *reply, earlier *twin, now time.Duration) {
	s := n.Data.span
	other, otherNode := t.findTwinInTrace(n, call)
	if other != nil {
		if other.absorb(call); !otherNode.Data.span.keep.Tokens.IsZero() && otherNode.Data.span.twin == nil {
			t.stripLayer(s, otherNode, *earlier)
		}
	} else if other = t.recents.findTwin(call, now); other != nil {
		if other.absorb(call); other.responseID == 0 {
			s.note(countedAgain)
		}
	}

	if !t.yieldToTwin(n, earlier) {
		// The reply has not been exported before, so this is its first time.
		if otherNode != nil {
			t.yieldToTwin(n, twinAt(otherNode, other))
		}
		t.recents.addResponse(call, false, now)
	} else if otherNode != nil {
		s.twin.node = otherNode // which stands for the reply in the sums above both
	}
	t.coverSilent(n, call)
	t.listReply(n, call)
	t.recents.addReply(call, now)
}

// stripLayer takes an earlier reply off a span that lacks its id, if it still can.
func (t *traceTree) stripLayer(withID *span, layer *node, earlier twin) {
	s := layer.Data.span
	if s.left || s.keep.Tokens != withID.whole.Tokens {
		withID.note(countedAgain)
		return
	}
	if earlier.node = nil; earlier.isReplay {
		earlier.figures = earlier.Max(s.whole) // its like had the same figures the first time
	}
	t.yieldToTwin(layer, &earlier)
}

// notePairedEarlier takes over an earlier guard's pairing, so that the span which
// kept the tokens is not given a second twin from this scope.
func (t *traceTree) notePairedEarlier(n *node, call *reply, now time.Duration) {
	s := n.Data.span
	keeperID := spanKey(s.Earlier.DuplicateOf)
	s.twin = &twinLink{node: t.Find(keeperID), elsewhere: s.Earlier.Moved.Less(s.whole)}
	absorb := func(keeper *reply) {
		if keeper != nil && keeper.spanID == keeperID && !slices.Contains(keeper.absorbed, s.scope.Name) {
			keeper.absorbed = append(keeper.absorbed, s.scope.Name)
		}
	}
	if s.twin.node == nil {
		call.figures, call.written = s.Earlier.Moved, s.Earlier.Moved.Tokens
		t.recents.overlapping(call, now, absorb)
	} else if keeper := s.twin.node.Data.span; keeper != nil && keeper.judged {
		absorb(keeper.reply)
	} else {
		if t.absorbedEarlier == nil {
			t.absorbedEarlier = map[uint64][]string{}
		}
		t.absorbedEarlier[keeperID] = append(t.absorbedEarlier[keeperID], s.scope.Name)
	}
}

// rememberReplies makes the calls of a restored trace recent again.
func (t *traceTree) rememberReplies() {
	now := t.recents.now()
	t.recents.mu.Lock()
	defer t.recents.mu.Unlock()
	for _, n := range t.Nodes() {
		s := n.Data.span
		if s == nil || !s.left || s.whole.Tokens.IsZero() || s.reply == nil && s.duplicateOf == 0 && (!s.Role.IsCall() || s.copyOfOthers) {
			continue
		}
		call := s.reply
		if call == nil {
			call = t.replyAt(n)
			call.keeperID = s.duplicateOf
		}
		if s.reply != nil || s.duplicateOf != 0 {
			t.recents.restoreReply(call, now)
		}
		if s.hasLongID() {
			t.recents.restoreResponse(call, !s.keep.Tokens.IsZero(), now)
		}
	}
}
