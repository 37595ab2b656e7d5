package genaiguard

import (
	"slices"
	"strings"

	"github.com/genaiguard/genaiguard/internal/spanfacts"
)

const (
	// maxNearbyCalls is how many model calls, on each side of a tool span's end, can
	// speak against its id. Any call can join it.
	maxNearbyCalls = 256
	// maxSameID is how many tool spans with one id are compared.
	maxSameID = 64
)

// noteForTools lists an ended span's requests, or its id.
func (t *traceTree) noteForTools(n *node) {
	s := n.Data.span
	if t.ids == nil && (s.hasToolID() || len(s.Requests.Calls) > 0) {
		t.ids = map[string]idUse{}
	}
	switch {
	case s.Role == spanfacts.Model, s.Role == spanfacts.Plain && n.IsLeaf() && s.hadCounts():
		t.calls = append(t.calls, n)
		for _, request := range s.Requests.Calls {
			t.ids[request.ID] = idUse{issued: true, tool: t.ids[request.ID].tool}
		}
	case s.hasToolID():
		id := spanfacts.BareID(s.ID)
		use := t.ids[id]
		s.sameID, t.ids[id] = use.tool, idUse{use.issued, n}
	}
}

// toolEvidenceOf gathers what is known so far about the id of the tool span at n.
func (t *traceTree) toolEvidenceOf(n *node) (e toolEvidence) {
	s := n.Data.span
	id := spanfacts.BareID(s.ID)
	use := t.ids[id]
	e.repeated = (s.sameID != nil || use.tool != n) && (repeatsAny(n, use.tool) || repeatsAny(n, s.sameID))
	if _, unprefixed, ok := strings.Cut(id, "__"); ok && !use.issued {
		use = t.ids[unprefixed] // some put the tool's name before the id
	}
	if e.issued = use.issued; e.issued || e.repeated {
		return e
	}

	if t.followsUnlistedCall(n, false) {
		return toolEvidence{anyCallBefore: true, hasEarlierCall: true, unlisted: true}
	}
	agent := nearestAgent(n, false)
	calls, cut := t.callsNear(s)
	agentHasCalls := false
	for _, call := range slices.Backward(calls) {
		c, earlier := call.Data.span, !s.start.before(call.Data.span.start)
		e.anyCallBefore = e.anyCallBefore || earlier
		if c.Role != spanfacts.Model || !earlier && agentHasCalls || nearestAgent(call, false) != agent {
			continue
		}
		if agentHasCalls = true; !earlier || c.Failed {
			continue
		}
		e.hasEarlierCall = true
		e.beneathEmptyReply = e.beneathEmptyReply || len(c.Requests.Calls) == 0 && n.IsBeneath(call)
		for _, request := range c.Requests.Calls {
			if !e.asked && request.Name == s.Subject && !t.wasAnswered(request.ID, c, s) {
				e.asked, e.askedAs = true, request.ID
			}
		}
	}
	e.incomplete = t.idsIncomplete || s.lost != nil || cut && !e.asked
	t.noteUnseenCalls(n, agent, agentHasCalls, &e)
	return e
}

// noteUnseenCalls looks above a tool span for signs of calls that are not in the tree.
func (t *traceTree) noteUnseenCalls(n, agent *node, agentHasCalls bool, e *toolEvidence) {
	top, withinAgent := n, true
	for above := range ancestors(n) {
		usageWithoutCalls := withinAgent && !agentHasCalls && above.Data.span != nil && above.Data.span.hadCounts()
		e.callsMayBeUnseen = e.callsMayBeUnseen || usageWithoutCalls || above.Data.missing
		e.callsMayFollow = e.callsMayFollow || withinAgent && above.Data.missing
		top, withinAgent = above, withinAgent && above != agent
	}
	beganElsewhere := top.Data.via.has(otherClock) || !top.Data.root
	e.callsMayBeUnseen = e.callsMayBeUnseen || beganElsewhere || t.hasUnseenSpans
	e.callsMayFollow = e.callsMayFollow || beganElsewhere && agent == nil && t.mayGrow
}

// callsNear also reports whether it left out calls that ended earlier.
func (t *traceTree) callsNear(tool *span) (calls []*node, cut bool) {
	if len(t.calls) <= maxNearbyCalls {
		return t.calls, false
	}
	at, _ := slices.BinarySearchFunc(t.calls, tool.end, func(call *node, end instant) int {
		if call.Data.span.end.before(end) {
			return -1
		}
		return 1
	})
	return t.calls[max(at-maxNearbyCalls, 0):min(at+maxNearbyCalls, len(t.calls))], at > maxNearbyCalls
}

// nearestAgent returns the agent above n, or nil. With orPossible it also stops at
// a span that has not shown its role.
func nearestAgent(n *node, orPossible bool) *node {
	for above := range ancestors(n) {
		if above.Data.role == spanfacts.Agent || orPossible && (above.Data.missing || !above.Ended() && above.Data.role != spanfacts.Tool) {
			return above
		}
	}
	return nil
}

// staysUnverified reports whether nothing that is still to come could lead to more
// than a join. That is every tool span while content capture is off.
func (t *traceTree) staysUnverified(n *node, e *toolEvidence) bool {
	return e.unlisted && !isKnownToBeMadeUp(&n.Data.span.reported) && t.config.rulesBy[Ignore].has(ToolCallIDUnverified) &&
		t.followsUnlistedCall(n, true)
}

// followsUnlistedCall reports whether an earlier call of the tool's agent does not
// list all of its requests. OrPossible is as for nearestAgent.
func (t *traceTree) followsUnlistedCall(n *node, orPossible bool) bool {
	s, agent := n.Data.span, nearestAgent(n, orPossible)
	calls, _ := t.callsNear(s)
	for _, call := range slices.Backward(calls) {
		c := call.Data.span
		if c.Role == spanfacts.Model && !c.Failed && !c.Requests.Complete() && !s.start.before(c.start) && nearestAgent(call, orPossible) == agent {
			return true
		}
	}
	return false
}

// wasAnswered reports whether a tool span with this id ran between a call and tool.
func (t *traceTree) wasAnswered(id string, call, tool *span) bool {
	other := t.ids[id].tool
	for range maxSameID {
		if other == nil {
			break
		}
		s := other.Data.span
		if s.end.before(tool.end) && !s.start.before(call.start) {
			return true
		}
		other = s.sameID
	}
	return false
}

// repeatsAny reports whether one of the tool spans from other back keeps the id for
// the execution at n. Of two, that is the inner one, or else the first to end.
func repeatsAny(n, other *node) bool {
	s := n.Data.span
	for range maxSameID {
		if other == nil {
			break
		}
		o := other.Data.span
		inner, outer := runsInside(other, n), runsInside(n, other)
		keepsID := o.toolID != idDuplicate && (o.toolID != noID || inner || !outer && o.end.before(s.end))
		if other != n && keepsID && isSameExecution(&s.reported, &o.reported, inner || outer) {
			return true
		}
		other = o.sameID
	}
	return false
}

// runsInside reports whether inner is beneath outer, with no agent or model span between.
func runsInside(inner, outer *node) bool {
	if outer.IsLeaf() {
		return false
	}
	for above := range ancestors(inner) {
		if above == outer || above.Data.role == spanfacts.Agent || above.Data.role == spanfacts.Model {
			return above == outer
		}
	}
	return false
}

// hasUnansweredRequest reports whether a tool that was asked for has not run.
func (t *traceTree) hasUnansweredRequest() bool {
	for _, call := range t.calls {
		for _, request := range call.Data.span.Requests.Calls {
			if t.ids[request.ID].tool == nil {
				return true
			}
		}
	}
	return false
}
