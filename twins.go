package genaiguard

import (
	"slices"
	"time"

	"github.com/genaiguard/genaiguard/internal/spanfacts"
)

// twin is an earlier span that has figures of the same reply.
type twin struct {
	figures
	spanID  uint64
	sampled bool
	node    *node // nil if it is not in the tree
}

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
	case s.silent:
		if s.silent = !t.coverSilent(n, call); s.silent {
			t.listReply(n, call)
		}
		return
	case s.whole.Tokens.IsZero(), s.copyOfOthers:
		return
	case s.keep.Tokens != s.whole.Tokens:
		// An inner layer keeps the tokens, but may lack the id that a replay will have.
		if longID && s.why == repeatsBeneath && s.Role.IsCall() && recents.findResponse(call, now) == nil {
			recents.addResponse(call, now)
		}
		return
	}

	earlier, found := t.findTwin(n, call, longID, now)
	switch {
	case !found || s.settledEarlier():
		s.uncertain = !found && t.manyScopes && s.start.before(t.forgottenUntil)
	case s.sampled && !earlier.sampled:
		// What is not exported takes nothing from a span that is, but has been counted.
		s.metered = new(figures)
		*s.metered = earlier.figures
	default:
		t.yieldToTwin(n, &earlier)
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
			t.yieldToTwin(step.node, &twin{call.figures, call.spanID, call.sampled, n})
		}
	}
}

// findTwin also notes on the earlier reply that it now has this twin.
func (t *traceTree) findTwin(n *node, call *reply, longID bool, now time.Duration) (found twin, ok bool) {
	if longID {
		if earlier := t.recents.findResponse(call, now); earlier != nil {
			found = twin{earlier.figures, earlier.spanID, earlier.sampled, t.judgedNode(earlier.spanID, n.Data.span.ID)}
			if earlier.sampled || !call.sampled {
				earlier.figures = earlier.Max(call.figures)
			}
			return found, true
		}
	}
	best, bestNode := t.findTwinInTrace(n, call)
	if best == nil && (t.recents.manyScopes || !longID) {
		t.recents.overlapping(call, now, func(earlier *reply) {
			if earlier.keeperID == 0 && areTwins(earlier, call) && isCloserTwin(earlier, best, call) {
				best = earlier
			}
		})
	}
	if best == nil {
		return found, false
	}
	if found = (twin{best.figures, best.spanID, best.sampled, bestNode}); bestNode != nil {
		found.spanID = bestNode.ID
	}
	if best.absorb(call); longID && (best.sampled || !call.sampled) {
		t.recents.addResponse(call, now)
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

// isCloserTwin prefers what is exported, then the same id, then the reply that is
// least use to later calls, which so pairs as many as can be paired.
func isCloserTwin(a, best, call *reply) bool {
	switch {
	case best == nil:
		return true
	case a.sampled != best.sampled:
		return a.sampled
	case a.responseID != best.responseID && call.responseID != 0:
		return a.responseID == call.responseID
	case a.traceID != call.traceID && encloses(call, a) && encloses(call, best):
		return a.start.before(best.start)
	default:
		return !best.end.before(a.end)
	}
}

func inOneLine(a, b *node) bool { return a.IsBeneath(b) || b.IsBeneath(a) }

func (t *traceTree) yieldToTwin(n *node, earlier *twin) {
	s := n.Data.span
	if earlier.node != nil {
		earlier.Details = earlier.Details.Plus(detailsKeptAbove(earlier.node, s.keep.Less(earlier.figures)))
	}
	s.keep = s.keep.Less(earlier.figures)
	s.standsFor, s.twin = s.keep, &twinLink{earlier.node, earlier.figures}
	s.duplicateOf, s.counted, s.witness = earlier.spanID, earlier.Tokens, spanRef{id: earlier.spanID}
	s.note(sameReply)
	if earlier.node == nil {
		return
	}
	first := earlier.node.Data.span
	s.witness = first.spanRef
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
		first.twin = &twinLink{n, s.standsFor}
	}
}

// detailsKeptAbove returns the part of a twin's further details that a span above
// the call at n has already kept, because that call had none.
func detailsKeptAbove(n *node, further figures) (kept details) {
	for above, p := range ancestors(n) {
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
	if keeper.gain(other.keep, &other.reported, rule); keeper.model() == "" {
		keeper.gained.model = other.model()
	}
	keeper.labels = slices.Concat(other.labels, keeper.labels)
	keeper.standsFor, other.keep, other.standsFor = keeper.keep, figures{}, figures{}
}

// coverSilent pairs a silent call with a twin that has its tokens. It reports
// whether call is either of such a pair.
func (t *traceTree) coverSilent(n *node, call *reply) bool {
	for i := len(t.replies) - 1; i >= 0 && t.manyScopes && call.start.before(t.replies[i].latestEnd); i-- {
		if earlier := &t.replies[i]; coversSilentTwin(earlier.reply, call) && !inOneLine(earlier.node, n) {
			earlier.absorbed = append(earlier.absorbed, call.labels.scope)
			earlier.node.Data.span.silent = false
			return true
		}
	}
	return false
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

// notePairedEarlier takes over an earlier guard's pairing, so that the span which
// kept the tokens is not given a second twin from this scope.
func (t *traceTree) notePairedEarlier(n *node, call *reply, now time.Duration) {
	s := n.Data.span
	keeperID := spanKey(s.Earlier.DuplicateOf)
	s.twin = &twinLink{t.Find(keeperID), s.Earlier.Moved.Less(s.whole)}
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
