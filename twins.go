package genaiguard

// This file finds the other spans of a reply, in its trace and among the recent ones.

import (
	"time"

	"github.com/genaiguard/genaiguard/internal/spanfacts"
)

// findTwin also notes on the earlier reply that it now has this twin.
func (t *traceTree) findTwin(n *node, call *reply, now time.Duration) (found twin, ok bool) {
	longID := n.Data.span.hasLongID()
	if longID {
		if found, ok = t.findResponse(call, n.Data.span.ID, now); ok && !gaveItsTokensTo(found.node, n) {
			return found, true
		}
	}
	best, bestNode := t.findTwinInTrace(n, call)
	if best == nil && (t.recents.manyScopes || !longID) {
		best = t.recents.findTwin(call, now)
	}
	if best == nil {
		return twin{}, false
	}
	found = *twinAt(bestNode, best)
	if bestNode != nil && bestNode.Data.span.isReplay() {
		found.figures = found.Max(call.figures) // as for any layer of a replay
	}
	if best.absorb(call); longID && (best.sampled || !call.sampled) {
		t.recents.addResponse(call, false, now)
	}
	return found, true
}

func gaveItsTokensTo(inner, outer *node) bool {
	if inner == nil {
		return false
	}
	why := inner.Data.span.reasons[UsageDoubleCounted]
	return (why == keptAbove || why == keptOnTop) && inner.IsBeneath(outer)
}

// findResponse also adds the call's figures to those of the reply with its long id.
func (t *traceTree) findResponse(call *reply, id string, now time.Duration) (found twin, ok bool) {
	earlier := t.recents.findResponse(call, now)
	if earlier == nil {
		return found, false
	}
	found = twin{earlier.figures, earlier.spanID, earlier.sampled, t.judgedNode(earlier.spanID, id), isReplay(earlier, call), earlier.kept}
	if earlier.sampled || !call.sampled {
		earlier.figures = earlier.Max(call.figures)
	}
	return found, true
}

// judgedNode returns the span of this trace that has these ids, or nil.
func (t *traceTree) judgedNode(spanID uint64, responseID string) *node {
	if n := t.Find(spanID); n != nil && n.Data.span != nil && n.Data.span.judged && n.Data.span.ID == responseID {
		return n
	}
	return nil
}

// maxStepsBack is how many calls back a span without a role may have copied its usage from.
const maxStepsBack = 16

func (t *traceTree) findTwinInTrace(n *node, call *reply) (best *reply, bestNode *node) {
	for i := len(t.replies) - 1; i >= 0; i-- {
		earlier := &t.replies[i]
		mayOverlap, isNear := call.start.before(earlier.latestEnd), i >= len(t.replies)-maxStepsBack
		if inSight := mayOverlap && t.manyScopes || isNear && (mayOverlap || call.role == spanfacts.Plain); !inSight {
			break
		}
		leftWithCopy := passesOnReply(call, earlier.reply) && earlier.node.Data.span.left && len(earlier.absorbed) == 0
		isTwin := areTwins(earlier.reply, call) || passesOnReply(earlier.reply, call) || leftWithCopy
		if isTwin && isCloserTwin(earlier.reply, best, call) && (!inOneLine(earlier.node, n) || earlier.node.Data.span.isReplay()) {
			best, bestNode = earlier.reply, earlier.node
		}
	}
	return best, bestNode
}

// coverSilent pairs a silent call with a twin that has its tokens. It reports
// whether call is either of such a pair.
func (t *traceTree) coverSilent(n *node, call *reply) bool {
	for i := len(t.replies) - 1; i >= 0 && t.manyScopes && call.start.before(t.replies[i].latestEnd); i-- {
		if earlier := &t.replies[i]; coversSilentTwin(earlier.reply, call) && !inOneLine(earlier.node, n) {
			earlier.absorbed = append(earlier.absorbed, call.labels.scope)
			if earlier.Tokens.IsZero() { // one that has only its output stays silent
				earlier.node.Data.span.silent = false
			}
			switch {
			case call.sampled != earlier.sampled:
			case call.Tokens.IsZero():
				n.Data.span.twin = &twinLink{node: earlier.node, elsewhere: earlier.figures}
			default:
				coverEarlier(earlier.node, n)
			}
			return true
		}
	}
	return false
}

// coverEarlier lets the spans above a silent call see the tokens of its twin at n.
func coverEarlier(silent, n *node) {
	s, covered := n.Data.span, silent.Data.span
	for above, p := range pathsFrom(silent) {
		if a := above.Data.span; wentBefore(above, p, covered) && !a.Role.IsCall() && !a.standsFor.Tokens.IsZero() && p.reach() <= ownReach(a.Role) {
			s.witness = covered.spanRef
			s.note(mayBeKeptAbove)
		}
	}
	covered.twin = &twinLink{node: n, elsewhere: s.whole}
}

// hasResponseOf reports whether some span has had tokens under the long id of s.
func (t *traceTree) hasResponseOf(s *span) bool {
	if !s.hasLongID() {
		return false
	}
	call, now := t.recents.replyOf(&s.reported, t.id), t.recents.now()
	t.recents.mu.Lock()
	defer t.recents.mu.Unlock()
	for range t.recents.byID.Lookup(call.responseID, now) {
		return true
	}
	return false
}

// replyAt returns the span at n as it is compared with others.
func (t *traceTree) replyAt(n *node) *reply {
	call := t.recents.replyOf(&n.Data.span.reported, t.id)
	if above := callAbove(n); above != nil {
		if call.outer = (layer{above.ID, above.Data.scope}); above.Data.span != nil {
			call.outer.scope = detached(above.Data.span.scope.Name)
		}
	}
	return call
}

// callAbove returns the nearest call above n with no tool or agent between, or nil.
func callAbove(n *node) *node {
	for above := range ancestors(n) {
		if role := above.Data.role; role != spanfacts.Plain {
			if role.IsCall() {
				return above
			}
			break
		}
	}
	return nil
}

func (t *traceTree) noteScope(s *span) {
	t.manyScopes = t.manyScopes || len(t.replies) > 0 && t.replies[0].labels.scope != s.scope.Name
}

func (t *traceTree) listReply(n *node, call *reply) {
	latest := call.end
	if last := len(t.replies) - 1; last >= 0 && latest.before(t.replies[last].latestEnd) {
		latest = t.replies[last].latestEnd
	}
	t.noteScope(n.Data.span)
	n.Data.span.reply, t.replies = call, append(t.replies, listedReply{call, n, latest})
}
