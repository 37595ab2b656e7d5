package genaiguard

import (
	"github.com/genaiguard/genaiguard/internal/smallmap"
	"github.com/genaiguard/genaiguard/internal/spanfacts"
)

// maxToolIDs caps the requests and ids kept for one live trace. Past it the
// older half goes, and an id that does not join is unverified.
const maxToolIDs = 8192

// agentScope is what one agent's model calls showed. Spans under no agent share one.
type agentScope struct {
	// The earliest starts among its calls that did not fail, and among those of
	// them whose list of requests is absent or incomplete.
	firstCall, firstUnlisted instant
	waiting                  []*record // tool spans that wait for a sign of a call
	hasCalls, carriesUsage   bool
	live                     bool
}

type idState struct {
	answeredAt uint64 // the tick at which a tool span with this id first ended
	issued     bool
}

type askKey struct {
	agent *agentScope
	tool  string
}

type ask struct {
	askKey
	id    string
	start instant
}

// toolLog is what a trace's model calls asked for, and what its tool spans answered.
type toolLog struct {
	ids      smallmap.Map[string, idState]
	olderIDs *smallmap.Map[string, idState] // set once ids has been full
	// Asks matter only to an id that does not join, so only that has them indexed.
	newAsks []ask
	asks    map[askKey][]ask
	toolWaits

	firstCall  instant // of any model call
	noAgent    agentScope
	size       int32 // entries since the last forgetting
	unanswered int32
	forgot     bool
}

func (l *toolLog) reset(maxKept int) {
	l.ids.Clear(maxKept)
	l.newAsks, l.asks = emptiedUpTo(l.newAsks, maxKept), nil
	l.toolWaits = toolWaits{waiting: emptied(l.waiting), woken: emptied(l.woken)}
	l.firstCall, l.noAgent = instant{}, agentScope{}
	l.olderIDs, l.size, l.unanswered, l.forgot = nil, 0, 0, false
}

func (j *judge) newAgent() *agentScope {
	if j.sawAgent {
		return &agentScope{live: true}
	}
	if j.sawAgent = true; j.firstAgent == nil {
		j.firstAgent = new(agentScope)
	}
	*j.firstAgent = agentScope{live: true}
	return j.firstAgent
}

func (l *toolLog) scopeOf(n *node) *agentScope {
	if n.Data.agent == nil {
		return &l.noAgent
	}
	return n.Data.agent
}

func (l *toolLog) state(id string) idState {
	state := l.ids.Get(id)
	if l.olderIDs != nil && state == (idState{}) {
		return l.olderIDs.Get(id)
	}
	return state
}

// entry returns the state of an id, to be changed before the log is.
func (l *toolLog) entry(id string) *idState {
	state := l.ids.At(id)
	if l.olderIDs != nil && *state == (idState{}) {
		*state = l.olderIDs.Get(id)
	}
	return state
}

// forgetOlder drops the older ids, and with them the power to accuse.
func (l *toolLog) forgetOlder() {
	l.forgot = l.forgot || l.olderIDs != nil
	older := l.ids
	l.olderIDs, l.ids, l.size = &older, smallmap.Map[string, idState]{}, 0
	if l.forgot {
		l.newAsks, l.asks = nil, nil
	}
}

func (l *toolLog) forgetAll() {
	l.forgetOlder() // makes the newer ids the older ones
	l.forgetOlder()
}

func (j *judge) countToolEntry() {
	l := &j.calls.tools
	if l.size++; l.size > maxToolIDs/2 && j.source == liveSpans {
		l.forgetOlder()
	}
}

// noteForTools logs what an ended span shows of requests and answers.
func (j *judge) noteForTools(r *record) {
	l := &j.calls.tools
	agent := l.scopeOf(r.node)
	switch {
	case r.Role == spanfacts.Model:
		j.noteCall(r, agent)
	case r.hasToolID():
		if state := l.entry(r.ID); state.answeredAt == 0 {
			if state.answeredAt = r.endOrder; state.issued {
				l.unanswered--
			} else {
				j.countToolEntry()
			}
		}
	case r.Role == spanfacts.Agent, r.Role == spanfacts.Plain:
		agent.carriesUsage = agent.carriesUsage || !r.Usage.IsZero() || r.carried()
	}
}

func (j *judge) noteCall(r *record, agent *agentScope) {
	l := &j.calls.tools
	l.firstCall, agent.hasCalls = earliest(l.firstCall, r.start), true
	if !r.Failed {
		agent.firstCall = earliest(agent.firstCall, r.start)
	}
	if !r.Failed && !r.Requests.Complete() {
		agent.firstUnlisted = earliest(agent.firstUnlisted, r.start)
	}
	for _, request := range r.Requests.Calls {
		j.noteRequest(request, r, agent)
	}
	if j.source == liveSpans {
		r.Requests.Calls = emptied(r.Requests.Calls) // the record may outlive the log's memory of them
	}
	j.noteNewCall(agent)
}

func (j *judge) noteRequest(request spanfacts.Request, call *record, agent *agentScope) {
	l := &j.calls.tools
	j.countToolEntry()
	if request.ID == "" {
		l.unanswered++
	} else if state := l.entry(request.ID); !state.issued {
		if state.issued = true; state.answeredAt == 0 {
			l.unanswered++
		}
	}
	if !call.Failed && !l.forgot {
		l.newAsks = append(l.newAsks, ask{askKey{agent, request.Name}, request.ID, call.start})
	}
}

// wasIssued reports whether a model call in the trace issued this id.
func (j *judge) wasIssued(id string) bool { return j.calls.tools.state(id).issued }

func (l *toolLog) indexAsks() {
	if l.asks == nil && len(l.newAsks) > 0 {
		l.asks = map[askKey][]ask{}
	}
	for _, a := range l.newAsks {
		l.asks[a.askKey] = append(l.asks[a.askKey], a)
	}
	l.newAsks = emptied(l.newAsks)
}

// findUnanswered reports whether an earlier call asked for r's tool under an id
// that no tool span had ended with before r did.
func (l *toolLog) findUnanswered(agent *agentScope, r *record) bool {
	// Asks are in end order, so those that began too late are at the back.
	const maxInspected = 64
	key := askKey{agent, r.Subject}
	isAnswered := func(a ask) bool {
		at := l.state(a.id).answeredAt
		return at != 0 && at < r.endOrder
	}
	l.indexAsks()
	asks := l.asks[key]
	if len(asks) == 0 {
		return false
	}
	for len(asks) > 0 && isAnswered(asks[0]) {
		asks = asks[1:]
	}
	l.asks[key] = asks
	found := false
	for _, a := range asks[:min(len(asks), maxInspected)] {
		if !r.start.before(a.start) && !isAnswered(a) {
			found, r.askedAs = true, a.id
		}
	}
	return found
}

// expectsWorker reports whether some tool request has no tool span yet.
func (j *judge) expectsWorker() bool { return j.calls != nil && j.calls.tools.unanswered > 0 }
