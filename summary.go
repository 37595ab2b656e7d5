package genaiguard

import (
	"slices"

	"github.com/genaiguard/genaiguard/internal/spanfacts"
)

// summarise gives a leaving span its genaiguard.trace.* values, unless a root above
// it can still be edited. So each token is in exactly one total.
func (t *traceTree) summarise(n *node) {
	s := n.Data.span
	needsTotal := n.Data.root || s.silent || !s.keep.Tokens.IsZero() || len(t.silent) > 0 && !n.IsLeaf()
	if !needsTotal || t.hasRootAbove(n) {
		return
	}
	t.reportSilentCalls(n)
	if !n.Data.root {
		s.total, s.inTotal, s.hasTotal = s.keep.Tokens, true, s.keep.In+s.keep.Out > 0
		return
	}
	totals := subtreeTotals{partial: s.lost != nil || s.wasPartial() && !outlives(n, s), hasUsage: s.Earlier != nil && s.Earlier.Accounting != ""}
	totals.addTree(n, s.sampled)
	switch s.total = totals.untotalled; {
	case !totals.hasUsage:
	case totals.partial:
		s.summary = partialSummary
	case totals.ambiguous:
		s.summary = ambiguousSummary
	default:
		s.summary = exactSummary
	}
	s.hasTotal = s.summary == exactSummary || s.total.In+s.total.Out > 0
}

// wasPartial reports whether an earlier guard missed spans beneath this root.
func (s *span) wasPartial() bool {
	return s.Earlier != nil && s.Earlier.Accounting == summaryNames[partialSummary] && !s.flaggedEarlier.has(UsageMissing)
}

// outlives reports whether a GenAI span beneath n ended after the root, and so is
// what an earlier guard was missing.
func outlives(n *node, root *span) bool {
	for child := range n.Children {
		if s := child.Data.span; s != nil && root.end.before(s.end) || outlives(child, root) {
			return true
		}
	}
	return false
}

func (t *traceTree) hasRootAbove(n *node) bool {
	top, sampled := n, n.Data.span.sampled
	for above := range ancestors(n) {
		if root := &above.Data; root.root && (root.sampled || !sampled) && (!above.Ended() || root.span != nil && !root.span.left) {
			return true
		}
		top = above
	}
	return t.rootMayCome && top.Data.missing && !n.Data.root
}

// addTree adds n and all beneath it, and notes that their tokens are in a total.
func (totals *subtreeTotals) addTree(n *node, sampled bool) {
	totals.addNode(n, sampled)
	if s := n.Data.span; s != nil && s.left && s.sampled == sampled {
		s.inTotal = true
	}
	if past := n.Data.past; past != nil {
		past.untotalled = tokens{}
	}
	for child := range n.Children {
		totals.addTree(child, sampled)
	}
}

func (totals *subtreeTotals) addNode(n *node, sampled bool) {
	if past := n.Data.past; past != nil {
		totals.untotalled, totals.hasUsage = totals.untotalled.Plus(past.untotalled), totals.hasUsage || past.hasUsage
		totals.ambiguous, totals.partial = totals.ambiguous || past.ambiguous, totals.partial || past.partial
	}
	switch s := n.Data.span; {
	case n.Data.missing:
		totals.partial = true
	case !n.Ended():
		totals.partial, totals.hasUsage = true, totals.hasUsage || n.Data.role.IsCall()
	case s == nil:
	case !s.left || s.sampled != sampled:
		mayCount := s.isCarrier() && (!s.judged || !s.keep.Tokens.IsZero()) || s.Role == spanfacts.Model && !s.hadCounts()
		totals.partial, totals.hasUsage = totals.partial || mayCount, totals.hasUsage || mayCount && s.sampled
	default:
		if !s.inTotal {
			totals.untotalled = totals.untotalled.Plus(s.keep.Tokens)
		}
		invalid := s.Invalid != nil || s.flaggedEarlier.has(UsageInvalid)
		totals.hasUsage = totals.hasUsage || s.hadCounts() || invalid || s.unreported || !s.keep.Tokens.IsZero()
		totals.ambiguous = totals.ambiguous || s.inDoubt() || invalid
		totals.partial = totals.partial || s.unreported || s.uncertain || s.keep.Bare > 0
	}
}

// reportSilentCalls flags n for the silent calls, at or beneath it, whose tokens no
// span has or can still have.
func (t *traceTree) reportSilentCalls(n *node) {
	s := n.Data.span
	t.silent = slices.DeleteFunc(t.silent, func(call *node) bool {
		c := call.Data.span
		if call != n && (!c.left || !call.IsBeneath(n)) {
			return false
		}
		explained, mayBe := t.isExplained(call)
		if explained || mayBe {
			return explained
		}
		if c.unreported = true; call == n {
			s.note(missingHere)
		} else if !s.broken.has(UsageMissing) && c.sampled == s.sampled {
			s.missingCall = &spanRef{c.id, c.name}
			s.note(missingBeneath)
		}
		return true
	})
}

// isExplained reports whether another span has the tokens of a silent call, and if
// not, whether one above it may yet.
func (t *traceTree) isExplained(call *node) (explained, mayBe bool) {
	c := call.Data.span
	if !c.silent || !c.LacksACount && (!c.keep.Tokens.IsZero() || t.hasResponseOf(c)) {
		return true, false
	}
	var b beneath
	if t.gather(call, &b); !b.openCall && !isSilent(&c.reported, &b) {
		return true, false // an inner layer has come since
	}
	for above, p := range pathsFrom(call) {
		a, role := above.Data.span, above.Data.role
		switch {
		case p.reach() > ownReach(role):
		case a == nil || !a.judged:
			mayBe = mayBe || !above.Ended() || a != nil && a.isCarrier()
		case !c.isPartOf(a, p):
		case a.Role == spanfacts.Model && a.hadCounts():
			explained = explained || a.ID == "" || c.ID == "" || a.ID == c.ID
		default:
			explained, mayBe = explained || !a.standsFor.Tokens.IsZero(), mayBe || a.deferred && !above.Closed()
		}
	}
	return explained, mayBe
}
