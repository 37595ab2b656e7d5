package genaiguard

import (
	"slices"

	"github.com/genaiguard/genaiguard/internal/smallmap"
	"github.com/genaiguard/genaiguard/internal/spanfacts"
)

const (
	// maxToolIDs caps the requests and ids kept for one live trace. Past it the
	// older half goes, and an id that does not join is unverified.
	maxToolIDs = 8192
	// Replies are searched rather than parsed while they fit these limits: a
	// number for each trace, and bytes for each workspace.
	maxUnparsedReplies = 16
	maxUnparsedBytes   = 256 << 10
)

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
	foundIn    uint64 // the reply in which a search last found it
	issued     bool
}

type askKey struct {
	agent *agentScope
	tool  string
}

type ask struct {
	id    string
	start instant
}

// reply is a model call whose requests are not all known yet.
type reply struct {
	requests   spanfacts.Requests
	agent      *agentScope
	start      instant
	serial     uint64
	unanswered int // at most
	failed     bool
}

// toolLog is what a trace's model calls asked for, and what its tool spans answered.
type toolLog struct {
	ids      smallmap.Map[string, idState]
	olderIDs *smallmap.Map[string, idState] // set once ids has been full
	asks     smallmap.Map[askKey, []ask]
	replies  []reply
	toolWaits

	firstCall  instant // of any model call
	noAgent    agentScope
	size       int32 // entries since the last forgetting
	unanswered int32
	forgot     bool
}

func (l *toolLog) reset() {
	l.ids.Clear()
	l.asks.Clear()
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

// forgetOlder drops the older ids, and with them the power to accuse.
func (l *toolLog) forgetOlder() {
	l.forgot = l.forgot || l.olderIDs != nil
	older := l.ids
	l.olderIDs, l.ids, l.size = &older, smallmap.Map[string, idState]{}, 0
	if l.forgot {
		l.asks.Clear()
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
		state := l.state(r.ID)
		if state.answeredAt == 0 {
			if state.answeredAt = r.endOrder; state.issued {
				l.unanswered--
			} else {
				j.countToolEntry()
			}
			l.ids.Set(r.ID, state)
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
	call := reply{requests: r.Requests, agent: agent, start: r.start, serial: r.endOrder, failed: r.Failed}
	r.Requests = spanfacts.Requests{} // the record may outlive the span's content

	size := call.requests.Unparsed.Len()
	if size == 0 || len(call.requests.Calls) > 0 || !call.requests.Complete() || j.unparsedBytes+size > maxUnparsedBytes {
		j.learn(&call)
	} else {
		call.unanswered = call.requests.Unparsed.Count()
		if len(l.replies) == maxUnparsedReplies {
			j.parseReplies()
		}
		l.replies = append(l.replies, call)
		j.unparsedBytes += size
	}
	j.noteNewCall(agent)
}

// learn parses a reply and logs its requests.
func (j *judge) learn(call *reply) {
	l := &j.calls.tools
	call.requests.Parse()
	if !call.failed && !call.requests.Complete() {
		call.agent.firstUnlisted = earliest(call.agent.firstUnlisted, call.start)
	}
	for _, request := range call.requests.Calls {
		j.countToolEntry()
		state := l.state(request.ID)
		if state.answeredAt == 0 && !state.issued {
			l.unanswered++
		}
		if request.ID != "" {
			state.issued = true
			l.ids.Set(request.ID, state)
		}
		if !call.failed && !l.forgot {
			key := askKey{call.agent, request.Name}
			l.asks.Set(key, append(l.asks.Get(key), ask{request.ID, call.start}))
		}
	}
}

func (j *judge) parseReplies() {
	l := &j.calls.tools
	for i := range l.replies {
		j.unparsedBytes -= l.replies[i].requests.Unparsed.Len()
		j.learn(&l.replies[i])
	}
	l.replies = emptied(l.replies)
}

func (j *judge) parseAndTrim() {
	j.parseReplies()
	j.calls.tools.replies = nil
}

func (j *judge) dropReplies() {
	l := &j.calls.tools
	for i := range l.replies {
		j.unparsedBytes -= l.replies[i].requests.Unparsed.Len()
	}
	l.replies = emptied(l.replies)
}

// wasIssued reports whether a model call in the trace issued this id, which a
// tool span has answered. It parses replies only if a search fails.
func (j *judge) wasIssued(id string) bool {
	l := &j.calls.tools
	if len(l.replies) > 0 && j.searchReplies(id) || l.state(id).issued {
		return true
	}
	if len(l.replies) == 0 {
		return false
	}
	j.parseReplies()
	return l.state(id).issued
}

func (j *judge) searchReplies(id string) bool {
	l := &j.calls.tools
	for i := len(l.replies) - 1; i >= 0; i-- {
		call := &l.replies[i]
		text := call.requests.Unparsed
		if call.unanswered == 0 || !text.Issues(id) {
			continue
		}
		if state := l.state(id); state.foundIn != call.serial {
			state.issued, state.foundIn = true, call.serial
			l.ids.Set(id, state)
			call.unanswered--
		}
		if call.unanswered == 0 {
			j.unparsedBytes -= text.Len()
			l.replies = slices.Delete(l.replies, i, i+1)
		}
		return true
	}
	return false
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
	asks := l.asks.Get(key)
	if len(asks) == 0 {
		return false
	}
	for len(asks) > 0 && isAnswered(asks[0]) {
		asks = asks[1:]
	}
	l.asks.Set(key, asks)
	found := false
	for _, a := range asks[:min(len(asks), maxInspected)] {
		if !r.start.before(a.start) && !isAnswered(a) {
			found, r.askedAs = true, a.id
		}
	}
	return found
}

// expectsWorker reports whether some tool request has no tool span yet.
func (j *judge) expectsWorker() bool {
	if j.calls == nil {
		return false
	}
	l := &j.calls.tools
	if l.unanswered > 0 || slices.ContainsFunc(l.replies, func(call reply) bool { return call.unanswered > 0 }) {
		j.parseAndTrim()
	}
	return l.unanswered > 0
}
