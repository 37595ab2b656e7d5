package genaiguard

import "github.com/genaiguard/genaiguard/internal/spanfacts"

// maxLateSpans is how often a span that has left is judged again.
const maxLateSpans = 1024

// wentBefore reports whether an ancestor, at the start of a path to s, was judged
// before s and could have had another verdict with it.
func wentBefore(above *node, p path, s *span) bool {
	a := above.Data.span
	return a != nil && a.judged && a.isCarrier() && a.duplicateOf == 0 && (!a.standsFor.IsZero() || a.deferred || s.silent) &&
		a.sampled == s.sampled && s.isPartOf(a, p) && !s.isTwinOf(above)
}

// makeUpForAncestors settles a span against the ancestors that have gone before it.
// They cannot be called back. So each is judged again, and the late span gives up
// what the ancestor should not have kept, or takes on what it should have.
func (t *traceTree) makeUpForAncestors(n *node) {
	s := n.Data.span
	for above, p := range pathsFrom(n) {
		if !wentBefore(above, p, s) {
			continue
		}
		a := above.Data.span
		if a.lateSpans++; a.lateSpans > maxLateSpans {
			useCredit(s, a, a.standsFor)
			s.note(tooManyLate)
			continue
		}
		var b beneath
		now := t.assess(above, &b, false)
		useCredit(s, a, a.standsFor.Less(now.keep))
		if b.openCall || b.unjudged {
			continue // the last of them will settle it
		}
		gained := now.keep.Less(a.standsFor)
		if a.deferred || s.silent {
			inherit(s, a, gained)
		}
		inDoubtNow := now.why != nil && now.why.rule == UsageAmbiguous || a.standsFor.Tokens != now.keep.Tokens || a.standsFor.Exceeds(now.keep)
		if inDoubtNow && !a.inDoubt() && !s.broken.has(UsageAmbiguous) {
			s.witness = a.spanRef
			s.note(ancestorLeft)
		}
	}
	if t.leftEarly && !s.keep.Tokens.IsZero() && isOutOfReach(n) {
		s.note(tooManyLate)
	}
}

func useCredit(s, ancestor *span, credit figures) {
	given := s.keep.Min(credit)
	if given.IsZero() {
		return
	}
	s.keep, ancestor.standsFor = s.keep.Less(given), ancestor.standsFor.Less(given)
	s.credited = s.credited.Plus(given.Tokens)
	s.counted, s.witness = s.credited, ancestor.spanRef
	s.note(usedCredit)
}

// inherit gives a late span what its ancestor gave up too soon.
func inherit(s, ancestor *span, gained figures) {
	if gained.IsZero() {
		return
	}
	rule := UsageAmbiguous
	if ancestor.deferred {
		rule = UsageDoubleCounted
	}
	s.gain(gained, &ancestor.reported, rule)
	ancestor.standsFor = ancestor.standsFor.Plus(gained)
	// A span that was a call only by its name has not failed to report anything.
	if !gained.Tokens.IsZero() && s.Role != spanfacts.Plain {
		s.excess, s.witness = gained.Tokens, ancestor.spanRef
		s.note(inherited)
	}
}

// isOutOfReach reports whether n has more ancestors than it looks at.
func isOutOfReach(n *node) bool {
	top := n
	for above := range ancestors(n) {
		top = above
	}
	return top.Parent != nil
}

// maxStrays is how many carriers beneath missing spans are compared with others.
const maxStrays = 4096

// mayJoinOthers reports whether a missing span may put n above a carrier, or
// beneath one that has left with its tokens.
func (t *traceTree) mayJoinOthers(n *node) bool {
	if len(t.strays) == 0 {
		return false
	}
	if len(t.strays) > maxStrays {
		return true
	}
	s, cut := n.Data.span, missingAbove(n)
	mayBeAbove := func(above, below, belowCut *node) bool {
		return above != below && !above.Data.span.isTwinOf(below) && !below.Data.span.isTwinOf(above) && !above.IsBeneath(belowCut)
	}
	for _, stray := range t.strays {
		other := stray.Data.span
		if (!other.judged || !other.standsFor.Tokens.IsZero() || other.twin != nil) && other.sampled == s.sampled &&
			mayRepeat(&s.reported, &other.reported) && mayBeAbove(n, stray, missingAbove(stray)) {
			return true
		}
	}
	if cut == nil {
		return false
	}
	for _, above := range t.Nodes() {
		if a := above.Data.span; a != nil && a.left && !a.standsFor.Tokens.IsZero() && !a.inDoubt() &&
			mayRepeat(&a.reported, &s.reported) && mayBeAbove(above, n, cut) {
			return true
		}
	}
	return false
}
