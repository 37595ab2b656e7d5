package genaiguard

import (
	"slices"

	"github.com/genaiguard/genaiguard/internal/spanfacts"
)

// toolWaits holds the tool spans whose id may yet be issued. Each waits for the
// model calls that were live when it ended. One that would be accused waits for
// every suspect, which adds the spans that have not said what they are.
type toolWaits struct {
	waiting  []*record // in the order in which they began to wait; some are done
	finished int       // how many of those are done, at least
	woken    []*record
}

// decideID judges r's id now if no live span could change the verdict.
func (j *judge) decideID(n *node, r *record, early bool) {
	switch {
	case repeatsInnerTool(n, r):
		j.concludeID(r, idDuplicate)
	case early && j.source == liveSpans:
		j.concludeID(r, j.idSoFar(r))
	case j.wasIssued(r.ID):
		j.concludeID(r, idJoined)
	case j.source != liveSpans:
		j.calls.tools.woken = append(j.calls.tools.woken, r)
	case j.staysUnverified(r):
		j.concludeID(r, idUnverified)
	case j.suspects > 0 && j.wouldAccuse(r):
		r.suspectsAll = true
		j.await(r, j.suspects)
	case j.liveCalls > 0:
		j.await(r, j.liveCalls)
	default:
		j.judgeUnlessAgentDecides(r)
	}
}

// wouldAccuse reports whether r would be accused on the evidence of other spans.
func (j *judge) wouldAccuse(r *record) bool { return !isKnownMint(r) && j.judgeID(r) != idUnverified }

func (j *judge) await(r *record, suspects int32) {
	w := &j.calls.tools.toolWaits
	r.retained, r.waitingSince, r.suspectsLeft = true, j.tick, suspects
	r.node.Pin()
	if w.finished > len(w.waiting)/2 {
		w.waiting = slices.DeleteFunc(w.waiting, func(r *record) bool { return r.suspectsLeft == 0 })
		w.finished = 0
	}
	w.waiting = append(w.waiting, r)
}

// staysUnverified reports whether waiting could at most turn an ignored verdict
// into a join. That is every tool span while content capture is off.
func (j *judge) staysUnverified(r *record) bool {
	unlisted := j.calls.tools.scopeOf(r.node).firstUnlisted
	return unlisted.isSet() && !r.start.before(unlisted) && j.rulesBy[Ignore].has(ToolCallIDUnverified) && !isKnownMint(r)
}

// judgeUnlessAgentDecides judges r, unless it would be an orphan only because its
// agent has not yet shown whether its calls have spans.
func (j *judge) judgeUnlessAgentDecides(r *record) {
	verdict := j.judgeID(r)
	if agent := j.calls.tools.scopeOf(r.node); verdict == idOrphaned && agent.live && !agent.hasCalls {
		r.retained = true
		r.node.Pin()
		for len(agent.waiting) > 0 && !agent.waiting[0].awaitsID {
			agent.waiting[0], agent.waiting = nil, agent.waiting[1:] // released early
		}
		agent.waiting = append(agent.waiting, r)
		return
	}
	j.concludeID(r, verdict)
}

func (j *judge) concludeID(r *record, verdict idVerdict) {
	if r.suspectsLeft > 0 {
		r.suspectsLeft = 0
		j.calls.tools.finished++
	}
	r.setID(verdict)
	j.readyIfDone(r)
}

func (j *judge) clearSuspect(n *node) {
	if !n.Data.suspect {
		return
	}
	n.Data.suspect = false
	if j.suspects--; n.Data.role == spanfacts.Model {
		j.liveCalls--
	}
	if j.calls != nil && len(j.calls.tools.waiting) > 0 {
		j.calls.tools.stopWaitingFor(n)
	}
}

func (w *toolWaits) stopWaitingFor(suspect *node) {
	for _, r := range slices.Backward(w.waiting) {
		if r.waitingSince < suspect.Data.tick {
			return
		}
		if r.suspectsLeft == 0 || !r.suspectsAll && suspect.Data.role != spanfacts.Model {
			continue
		}
		if r.suspectsLeft--; r.suspectsLeft == 0 {
			w.finished++
			w.woken = append(w.woken, r)
		}
	}
}

// noteNewCall lets go of the tool spans that a model call's end has settled.
func (j *judge) noteNewCall(agent *agentScope) {
	w := &j.calls.tools.toolWaits
	w.wake(agent)
	// In a crowd it is cheaper to let them wait for their other suspects.
	const maxRechecked = 32
	if len(w.waiting)-w.finished > maxRechecked {
		return
	}
	for _, r := range w.waiting {
		if r.suspectsLeft > 0 && j.wasIssued(r.ID) {
			j.concludeID(r, idJoined)
		}
	}
}

func (j *judge) endAgent(agent *agentScope) {
	if agent.live = false; j.calls != nil {
		j.calls.tools.wake(agent)
	}
}

func (w *toolWaits) wake(agent *agentScope) {
	if len(agent.waiting) > 0 {
		w.woken, agent.waiting = append(w.woken, agent.waiting...), nil
	}
}

// wakeTools judges the tool spans that have nothing left to wait for. Finished
// spans wait until the whole trace has been gone through.
func (j *judge) wakeTools() {
	if j.calls != nil && len(j.calls.tools.woken) > 0 && j.source == liveSpans {
		j.judgeWoken()
	}
}

func (j *judge) judgeWoken() {
	w := &j.calls.tools.toolWaits
	for _, r := range w.woken {
		if r.awaitsID {
			j.judgeUnlessAgentDecides(r)
		}
	}
	w.woken = emptied(w.woken)
}
