package genaiguard

// This file asks the rules about a span, and makes their verdict hold in the tree.
// When to ask is for live.go and finished.go to say.

import "github.com/genaiguard/genaiguard/internal/spanfacts"

// noteEnded puts an ended span on its node.
func (t *traceTree) noteEnded(n *node, s *span, anyMissing bool) {
	if t.hasGenAI = true; t.lists == nil {
		t.lists = new(lists)
	}
	n.Data.span, n.Data.role, n.Data.hasCounts = s, s.Role, s.hadCounts()
	t.noteForTools(n)
	if anyMissing && !s.whole.Tokens.IsZero() && missingAbove(n) != nil {
		t.strays = append(t.strays, n)
	}
}

// dependsOnBeneath reports whether the spans beneath s bear on its verdict.
func (s *span) dependsOnBeneath() bool {
	return s.isCarrier() || s.Role == spanfacts.Model || s.hasToolID()
}

// judge settles what the span at n keeps. Final says that the spans which are open
// beneath it will never end.
func (t *traceTree) judge(n *node, final bool) {
	var b beneath
	v := t.assess(n, &b, final)
	if t.config.accounting == RootOnly && t.stripBeneath(n.Data.span, &v) {
		b = beneath{}
		v = t.assess(n, &b, final)
	}
	t.uphold(n, &v, &b)
}

// uphold makes a verdict that assess has just returned hold, and then applies the
// rules that look beside and above the span.
func (t *traceTree) uphold(n *node, v *verdict, b *beneath) {
	s := n.Data.span
	s.verdict = *v
	s.note(s.why)
	s.judged, s.standsFor, s.height = true, s.keep, int32(b.height)
	s.deferred, s.copyOfOthers = s.why == leftToOpenCalls, s.why == declaredCopy || s.why == notBilled
	s.silent, s.aboveUsage = isSilent(&s.reported, b), !b.everySpan.IsZero()
	t.leftEarly = t.leftEarly || !n.Closed() && s.isCarrier()
	if s.sampled && !b.unexported.IsZero() {
		s.metered = new(figures)
		*s.metered = b.unexported
	}

	if mayHaveTwin(s) {
		t.pairTwin(n)
	}
	if s.Role.IsCall() && s.why != nil {
		t.keepOnOneLayer(n, b)
	}
	if s.keep.Tokens.IsZero() && !s.keep.IsZero() && b.ownModel != nil {
		s.takeNames(b.ownModel) // cached tokens are priced by the model
	}
	if promised := n.Data.promised; promised != nil {
		takePromised(s, *promised)
	}
	if !s.settledEarlier() && (s.isCarrier() || s.Role == spanfacts.Model || s.Role == spanfacts.Plain) {
		t.makeUpForAncestors(n)
	}
	if !s.keep.Tokens.IsZero() && !s.settledEarlier() {
		s.note(s.lost)
	}
	if (!s.keep.Tokens.IsZero() || s.twin != nil) && !s.settledEarlier() && t.mayJoinOthers(n) {
		s.note(missingParent)
	}
	if s.silent {
		t.silent = append(t.silent, n)
	}
	if !s.whole.Tokens.IsZero() && !s.Role.IsCall() && t.config.rulesBy[Strip].has(UsageOnStructuralSpan) {
		s.keep, s.standsFor = figures{}, figures{}
	}
}

// stripBeneath gives a carrier the figures of the keepers that were just found
// beneath it, as RootOnly demands. It reports whether there were any.
func (t *traceTree) stripBeneath(top *span, v *verdict) bool {
	if top.whole.Tokens.IsZero() || top.settledEarlier() || v.why == declaredCopy || v.why == notBilled {
		return false
	}
	for _, n := range t.keepers {
		s := n.Data.span
		s.acquit(UsageAmbiguous)
		s.verdict = verdict{counted: top.whole.Tokens, witness: top.spanRef}
		s.keep.Details = unreportedIn(top.whole, s.standsFor)
		s.standsFor = s.keep
		s.note(keptOnTop)
	}
	return len(t.keepers) > 0
}

// keepOnOneLayer follows the finding that a call repeats spans beneath it. Of two
// layers the inner leaves with every figure, as some backends read only that one. A
// span that is no call leaves with none.
func (t *traceTree) keepOnOneLayer(n *node, b *beneath) {
	s := n.Data.span
	if s.copyOfOthers || t.config.accounting == LeafOnly || t.config.accounting == RootOnly {
		return
	}
	if len(t.keepers) == 1 && s.why == repeatsBeneath && b.distinct == t.keepers[0].Data.span.keep.Tokens {
		if inner := t.keepers[0].Data.span; inner.Role.IsCall() && canMerge(inner, s) {
			merge(inner, s, UsageDoubleCounted)
			return
		}
	}
	for _, keeper := range t.keepers {
		if inner := keeper.Data.span; !inner.Role.IsCall() && !inner.settledEarlier() {
			taken := inner.keep.Min(s.whole.Less(s.keep))
			inner.keep, inner.standsFor, s.keep = inner.keep.Less(taken), inner.standsFor.Less(taken), s.keep.Plus(taken)
			inner.counted, inner.witness = s.whole.Tokens, s.spanRef
			inner.note(keptAbove)
			if s.standsFor = s.keep; s.keep == s.whole {
				s.acquit(UsageDoubleCounted)
			}
		}
	}
}

// promiseToCall makes a span that is no call, and has to leave, give its figures to
// the open call above it.
func promiseToCall(s *span, call *node) {
	promised := s.keep
	if call.Data.promised != nil {
		promised = promised.Plus(*call.Data.promised)
	}
	call.Data.promised, s.keep, s.standsFor, s.witness = &promised, figures{}, figures{}, spanRef{id: call.ID}
	s.note(keptAbove)
}

// takePromised lets a call keep at least what the spans beneath it gave up to it.
func takePromised(s *span, promised figures) {
	gained := promised.Less(s.whole)
	s.keep, s.gainedBy, s.silent = s.keep.Plus(gained), UsageDoubleCounted, false
	if s.standsFor = s.standsFor.Plus(gained); !gained.Tokens.IsZero() {
		s.excess = gained.Tokens
		s.note(inherited)
	}
}

// conclude gives a judged span the verdicts that wait until it leaves. Evidence is
// that about its tool-call id, if it has one.
func (t *traceTree) conclude(n *node, evidence *toolEvidence) {
	s := n.Data.span
	if s.isCarrier() || s.Invalid != nil {
		for _, why := range judgeAlone(&s.reported, s.keep.Tokens == s.whole.Tokens) {
			s.note(why)
		}
	}
	if s.hasToolID() {
		why := judgeID(&s.reported, evidence)
		s.toolID, s.askedAs = idVerdictOf(why), evidence.askedAs
		s.note(why)
	}
	s.left = true
	t.summarise(n)
}
