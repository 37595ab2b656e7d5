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
	call, now := recents.replyOf(&s.reported, t.id), recents.now()
	longID := len(s.ID) >= longResponseID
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
		if longID && s.why == repeatsBeneath && s.Role.IsCall() {
			t.pairOuterLayer(n, call, now)
		}
		return
	}

	earlier, found := t.findTwin(n, call, longID, now)
	switch {
	case !found || s.settledEarlier():
		s.uncertain = !found && t.manyScopes && s.start.before(t.forgottenUntil)
	case earlier.isReplay:
		t.stripReplay(n, call, &earlier)
		return
	case t.yieldToTwin(n, &earlier):
		return
	}
	if longID {
		recents.addResponse(call, now)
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
			t.yieldToTwin(step.node, &twin{figures: call.figures, spanID: call.spanID, sampled: call.sampled, node: n})
		}
	}
}

// pairOuterLayer is for a call that has left its tokens to an inner layer, which may
// lack the id that shows a replay.
func (t *traceTree) pairOuterLayer(n *node, call *reply, now time.Duration) {
	s := n.Data.span
	earlier, found := t.findResponse(call, s.ID, now)
	if !found {
		t.recents.addResponse(call, now)
	}
	if !earlier.isReplay || earlier.node != nil && earlier.node.IsBeneath(n) {
		return
	}
	if earlier.sampled || !s.sampled {
		s.keep = s.keep.Min(s.whole.Less(earlier.figures))
		s.standsFor = s.keep
	}
	for layer := range descendants(n) {
		if inner := layer.Data.span; inner != nil && inner.judged && inner.ID != s.ID && inner.keep.Tokens == s.whole.Tokens {
			t.stripLayerOfReplay(s, layer, earlier)
		}
	}
}

// stripReplay takes a reply that was given earlier off a call, and off its twin, which
// may lack the id and may come later.
func (t *traceTree) stripReplay(n *node, call *reply, earlier *twin) {
	s := n.Data.span
	if other, otherNode := t.findTwinInTrace(n, call); other != nil && otherNode.Data.span.twin == nil {
		other.absorb(call)
		t.stripLayerOfReplay(s, otherNode, *earlier)
	}
	t.yieldToTwin(n, earlier)
	t.listReply(n, call)
}

// stripLayerOfReplay leaves the layer no figure, since its like had the same the first time.
func (t *traceTree) stripLayerOfReplay(withID *span, layer *node, earlier twin) {
	if s := layer.Data.span; s.left {
		withID.witness = s.spanRef
		withID.note(replayHasLeft)
	} else {
		t.yieldToTwin(layer, &twin{earlier.Max(s.whole), earlier.spanID, earlier.sampled, nil, true})
	}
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
		if s == nil || s.whole.Tokens.IsZero() || s.reply == nil && s.duplicateOf == 0 {
			continue
		}
		call := s.reply
		if call == nil {
			call = t.recents.replyOf(&s.reported, t.id)
			call.keeperID = s.duplicateOf
		}
		if t.recents.restoreReply(call, now); len(s.ID) >= longResponseID {
			t.recents.restoreResponse(call, now)
		}
	}
}
