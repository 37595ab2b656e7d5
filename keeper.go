package genaiguard

// This file moves figures between two spans of one reply.

// twin is an earlier span that has figures of the same reply.
type twin struct {
	figures
	spanID  uint64
	sampled bool
	node    *node // nil if it is not in the tree
	// isReplay says that the reply was given at another time.
	isReplay bool
	// kept says that it is known to have kept the tokens itself.
	kept bool
}

// twinAt returns the twin that has a reply, at n if that is not nil.
func twinAt(n *node, of *reply) *twin {
	found := &twin{figures: of.figures, spanID: of.spanID, sampled: of.sampled, node: n}
	if n != nil {
		found.spanID = n.ID // the reply may have moved to it from another span
	}
	return found
}

// yieldToTwin reports whether the span has given up what the earlier one has.
func (t *traceTree) yieldToTwin(n *node, earlier *twin) (yielded bool) {
	s := n.Data.span
	if s.sampled && !earlier.sampled {
		// What is not exported takes nothing from a span that is, but has been counted.
		s.metered = new(figures)
		*s.metered = earlier.figures
		return false
	}
	if earlier.node != nil {
		earlier.Details = earlier.Details.Plus(detailsKeptAbove(earlier.node, s.keep.Less(earlier.figures)))
	}
	s.keep = s.keep.Less(earlier.figures)
	s.standsFor, s.twin = s.keep, &twinLink{earlier.node, earlier.figures, earlier.isReplay}
	s.silent = s.silent && (earlier.In == 0 || earlier.Out == 0)
	s.duplicateOf, s.counted, s.witness = earlier.spanID, earlier.Tokens, spanRef{id: earlier.spanID}
	s.note(sameReply)
	if earlier.node == nil {
		return true
	}
	first := earlier.node.Data.span
	s.witness, first.silent = first.spanRef, first.silent && (s.whole.In == 0 || s.whole.Out == 0)
	if canMerge(first, s) && first.twin == nil && !inOneLine(earlier.node, n) {
		if isBetterKeeper(&s.reported, &first.reported) {
			s.acquit(UsageDuplicateCall)
			first.note(sameReply)
			s.duplicateOf, first.duplicateOf, first.counted, first.witness = 0, s.id, s.whole.Tokens, s.spanRef
			t.moveReply(earlier.node, n)
			merge(s, first, UsageDuplicateCall)
		} else {
			merge(first, s, UsageDuplicateCall)
		}
	}
	s.twin.elsewhere = earlier.Plus(s.whole.Less(earlier.figures)).Less(s.standsFor)
	if first.twin == nil {
		first.twin = &twinLink{node: n, elsewhere: s.standsFor}
	}
	return true
}

// detailsKeptAbove returns the part of a twin's further details that a span above
// the call at n has already kept, because that call had none.
func detailsKeptAbove(n *node, further figures) (kept details) {
	for above, p := range pathsFrom(n) {
		if a := above.Data.span; a != nil && a.judged && a.standsFor.Tokens.IsZero() && !a.standsFor.IsZero() && p.reach() <= ownReach(a.Role) {
			return further.Min(a.standsFor).Details
		}
	}
	return kept
}

// moveReply lets later twins find the span that now keeps a reply's figures.
func (t *traceTree) moveReply(from, to *node) {
	for i := len(t.replies) - 1; i >= 0; i-- {
		if listed := &t.replies[i]; listed.node == from {
			listed.node, from.Data.span.reply, to.Data.span.reply = to, nil, listed.reply
			return
		}
	}
}

// canMerge reports whether the span that kept a call's counts can still be edited.
func canMerge(keeper, other *span) bool {
	return !keeper.left && keeper.keep.Tokens == keeper.whole.Tokens && keeper.standsFor == keeper.keep && keeper.reply != nil &&
		keeper.sampled == other.sampled && !keeper.settledEarlier() && keeper.metered == nil
}

// merge puts every figure of one call, its model's name and its labels on one of its two spans.
func merge(keeper, other *span, rule Rule) {
	keeper.gain(other.keep, &other.reported, rule)
	keeper.takeNames(&other.outcome)
	keeper.standsFor, other.keep, other.standsFor = keeper.keep, figures{}, figures{}
}

func inOneLine(a, b *node) bool { return a.IsBeneath(b) || b.IsBeneath(a) }
