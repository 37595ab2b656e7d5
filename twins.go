package genaiguard

// This file finds the other spans of a reply, in its trace and among the recent ones.

import (
	"time"

	"github.com/genaiguard/genaiguard/internal/spanfacts"
)

// findTwin also notes on the earlier reply that it now has this twin.
func (t *traceTree) findTwin(n *node, call *reply, longID bool, now time.Duration) (found twin, ok bool) {
	if longID {
		if found, ok = t.findResponse(call, n.Data.span.ID, now); ok {
			return found, true
		}
	}
	best, bestNode := t.findTwinInTrace(n, call)
	if best == nil && (t.recents.manyScopes || !longID) {
		best = t.recents.findTwin(call, now)
	}
	if best == nil {
		return found, false
	}
	if found = (twin{figures: best.figures, spanID: best.spanID, sampled: best.sampled, node: bestNode}); bestNode != nil {
		found.spanID = bestNode.ID
		if link := bestNode.Data.span.twin; link != nil && link.isReplay {
			found.figures = found.Max(call.figures) // as for any layer of a replay
		}
	}
	if best.absorb(call); longID && (best.sampled || !call.sampled) {
		t.recents.addResponse(call, now)
	}
	return found, true
}

// findResponse also adds the call's figures to those of the reply with its long id.
func (t *traceTree) findResponse(call *reply, id string, now time.Duration) (found twin, ok bool) {
	earlier := t.recents.findResponse(call, now)
	if earlier == nil {
		return found, false
	}
	found = twin{earlier.figures, earlier.spanID, earlier.sampled, t.judgedNode(earlier.spanID, id), !earlier.overlaps(call)}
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
		if isTwin && isCloserTwin(earlier.reply, best, call) && !inOneLine(earlier.node, n) {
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
			if call.Tokens.IsZero() {
				n.Data.span.twin = &twinLink{node: earlier.node, elsewhere: earlier.figures}
			} else {
				t.coverEarlier(earlier.node, n)
			}
			return true
		}
	}
	return false
}

// coverEarlier lets the spans above a silent call see the tokens of its twin at n.
func (t *traceTree) coverEarlier(silent, n *node) {
	s, covered := n.Data.span, silent.Data.span
	for above, p := range ancestors(silent) {
		if a := above.Data.span; wentBefore(above, p, covered) && !a.standsFor.Tokens.IsZero() && p.reach() <= ownReach(a.Role) {
			s.witness = covered.spanRef
			s.note(mayBeKeptAbove)
		}
	}
	covered.silent, covered.twin = false, &twinLink{node: n, elsewhere: s.whole}
}

// hasResponseOf reports whether some span has had tokens under the long id of s.
func (t *traceTree) hasResponseOf(s *span) bool {
	if len(s.ID) < longResponseID {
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
