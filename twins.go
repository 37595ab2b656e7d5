package genaiguard

import (
	"slices"

	"github.com/genaiguard/genaiguard/internal/spanfacts"
)

// maxTwinCandidates caps the calls of one trace that are kept for pairing. The
// older half goes when it is reached.
const maxTwinCandidates = 4096

// twinCandidate is a call that kept its tokens.
type twinCandidate struct {
	usage      tokens
	start, end instant
	// latestEnd covers all earlier candidates too, so a search can stop at the
	// first that cannot overlap.
	latestEnd instant
	spanRef
	responseID, scope, requestModel string
	role                            spanfacts.Role
	hasCost                         bool
}

type twinLog struct {
	candidates []twinCandidate
	// absorbed lists, by the span that kept the tokens, the scopes of its stripped twins.
	absorbed map[uint64][]string
	// forgottenEnd is the latest end among the candidates that were dropped.
	forgottenEnd instant
	firstScope   string
	manyScopes   bool
}

func (l *twinLog) reset(maxKept int) { *l = twinLog{candidates: emptiedUpTo(l.candidates, maxKept)} }

func (l *twinLog) add(r *record) {
	if len(l.candidates) == maxTwinCandidates {
		l.forgetAllBut(maxTwinCandidates / 2)
	}
	latest := r.end
	if n := len(l.candidates); n == 0 && !l.forgottenEnd.isSet() {
		l.firstScope = r.scope
	} else if n > 0 && latest.before(l.candidates[n-1].latestEnd) {
		latest = l.candidates[n-1].latestEnd
	}
	l.manyScopes = l.manyScopes || r.scope != l.firstScope
	l.candidates = append(l.candidates, twinCandidate{})
	c := &l.candidates[len(l.candidates)-1]
	c.usage, c.start, c.end, c.latestEnd, c.spanRef = r.Usage, r.start, r.end, latest, r.spanRef
	c.responseID, c.scope, c.role, c.hasCost = r.ID, r.scope, r.Role, r.HasCost
	if r.HasRequestModel {
		c.requestModel = r.Model
	}
}

func (l *twinLog) forgetAllBut(keep int) {
	if drop := len(l.candidates) - keep; drop > 0 {
		if end := l.candidates[drop-1].latestEnd; !l.forgottenEnd.isSet() || l.forgottenEnd.before(end) {
			l.forgottenEnd = end
		}
		for i := range drop {
			delete(l.absorbed, l.candidates[i].id)
		}
		l.candidates = slices.Delete(l.candidates, 0, drop)
	}
}

// overlapping returns the tail of candidates that holds all which ended after r began.
func (l *twinLog) overlapping(r *record) []twinCandidate {
	if n := len(l.candidates); n == 0 || !r.start.before(l.candidates[n-1].latestEnd) {
		return nil
	}
	first, _ := slices.BinarySearchFunc(l.candidates, r.start, func(c twinCandidate, start instant) int {
		if start.before(c.latestEnd) {
			return 1
		}
		return -1
	})
	return l.candidates[first:]
}

func (l *twinLog) hasResponse(r *record) bool {
	candidates := l.overlapping(r)
	for i := range candidates {
		if candidates[i].responseID == r.ID {
			return true
		}
	}
	return l.mayHaveForgotten(r)
}

func (l *twinLog) mayHaveForgotten(r *record) bool {
	return l.forgottenEnd.isSet() && r.start.before(l.forgottenEnd)
}

func (l *twinLog) noteAbsorbed(keeper uint64, scope string) {
	if l.absorbed == nil {
		l.absorbed = map[uint64][]string{}
	}
	if !l.hasAbsorbed(keeper, scope) {
		l.absorbed[keeper] = append(l.absorbed[keeper], scope)
	}
}

func (l *twinLog) hasAbsorbed(keeper uint64, scope string) bool {
	return slices.Contains(l.absorbed[keeper], scope)
}

// pairTwin strips r if an earlier call is its twin, and returns that call's node
// if it is still known. Otherwise r becomes a candidate.
func (j *judge) pairTwin(n *node, r *record) *node {
	l := &j.calls.twins
	possible := r.ID != "" || l.manyScopes || r.scope != l.firstScope
	if possible && r.keep == r.Usage {
		if twin := j.findTwin(n, r); twin != nil {
			l.noteAbsorbed(twin.id, r.scope)
			r.keep, r.duplicateOf, r.witness = tokens{}, twin.id, twin.spanRef
			r.movesCost = r.movesCost || twin.hasCost
			r.broken.add(UsageDuplicateCall)
			return j.notePair(n, r)
		}
		r.uncertain = r.uncertain || l.mayHaveForgotten(r)
	}
	l.add(r)
	return nil
}

// findTwin prefers the same response id, and then the candidate that ended
// first, which leaves the most for later calls to pair with.
func (j *judge) findTwin(n *node, r *record) (best *twinCandidate) {
	l := &j.calls.twins
	const maxLayers = 8 // of instrumentation around one call
	candidates, layers := l.overlapping(r), 0
	for i := range candidates {
		c := &candidates[i]
		if c.usage != r.Usage || !areTwins(c, r) || !c.start.before(r.end) || !r.start.before(c.end) ||
			l.hasAbsorbed(c.id, r.scope) || l.hasAbsorbed(r.id, c.scope) {
			continue
		}
		sameResponse := r.ID != "" && c.responseID == r.ID
		if best != nil && !sameResponse {
			continue
		}
		if inOneLine(j.tree.Find(c.id), n) {
			if layers++; layers == maxLayers {
				r.uncertain = true
				break
			}
			continue
		}
		if best = c; sameResponse || r.ID == "" {
			break
		}
	}
	return best
}

// inOneLine reports whether one of two calls may be above the other. Earlier is
// nil if it is forgotten.
func inOneLine(earlier, n *node) bool {
	if earlier == nil {
		return n.Data.genAIBeneath
	}
	return n.Data.genAIBeneath && isBeneath(earlier, n) || !earlier.Closed() && isBeneath(n, earlier)
}

// notePair tells the common ancestor of a stripped twin and its keeper that it
// counts their call twice.
func (j *judge) notePair(n *node, r *record) (keeper *node) {
	if keeper = j.tree.Find(r.duplicateOf); keeper == nil {
		return nil
	}
	if top := commonAncestor(n, keeper); top != nil {
		t := &j.bookOf(top).onTime
		t.paired = t.paired.Plus(r.counted)
		j.markUnlent(top)
	}
	return keeper
}
