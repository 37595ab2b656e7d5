package genaiguard

import (
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard/internal/spanfacts"
)

// reach is how far a span's tokens are from being those of a span above it.
type reach uint8

const (
	// direct has no tool or agent between.
	direct reach = iota
	// nested is on a tool span with usage or behind one, or behind an agent without.
	nested
	// delegated is what most frameworks leave out of a total: embeddings, and what
	// is behind a tool span without usage, or at or behind an agent with some.
	delegated
	reachCount
)

// ownReach returns the furthest that a span of this role takes for its own.
func ownReach(role spanfacts.Role) reach {
	switch role {
	case spanfacts.Model:
		return direct
	case spanfacts.Tool, spanfacts.Embedding:
		return delegated
	default:
		return nested
	}
}

// sums is what some spans add up to, for any span above them.
type sums struct {
	// counted is what they still count. AsWritten is the same without what the guard
	// added to understated counts.
	counted   [reachCount]figures
	asWritten [reachCount]tokens
	// These are other sums that a framework might make: of every span, of the nearest
	// carriers, and of each twin once.
	everySpan, nearest, distinct tokens
	witness                      spanRef
	// height is how many carriers are nested here.
	height int

	// gap is a sign of an own call that went unreported.
	gap            bool
	hasReplies     bool // not all that is counted is embeddings
	hasFreshTokens bool // nor is it all replays
}

// beneath is what the spans under one span mean to it.
type beneath struct {
	sums
	// endedFirst is the sum of the own calls that had ended when it did.
	endedFirst tokens
	// unexported is counted on spans that are not sampled, beneath one that is.
	unexported figures
	// twinsOfSilent is counted elsewhere, on what may be twins of calls without counts.
	twinsOfSilent figures
	ownCalls      int
	// ownModel is one of the own calls, unless they name several models.
	ownModel *outcome

	// openCall is an own model call without a verdict, and unjudged any ended
	// carrier without one.
	openCall, unjudged bool
	tooDeep            bool
	hasEcho            bool // of usage that another process exports
	credited           bool // an earlier guard has settled it against the span above
	equalsOneCall      bool
	// mayBeSameReply is false if all beneath are calls of the span's scope with other ids.
	mayBeSameReply bool

	// These say whether any own tokens are on a span like that.
	notBehindAgent, ofOtherScope, withID, withoutOtherID, withSameID bool
}

// isEmpty reports whether nothing beneath has figures, or may yet.
func (b *beneath) isEmpty() bool { return b.height == 0 && !b.openCall && !b.tooDeep }

// within returns what is counted up to a reach.
func (b *beneath) within(limit reach) figures {
	counted := b.counted[direct]
	for r := nested; r <= limit; r++ {
		counted = counted.Plus(b.counted[r])
	}
	return counted
}

// loopEvidence is the judged calls next to one that may report a running total.
type loopEvidence struct {
	previous, next loopStep
	// isLoop says that their parent stands for one tool loop, and mayBeLoop that it is missing.
	isLoop, mayBeLoop bool
}

// loopStep has no span if there is no such call.
type loopStep struct {
	span *reported
	// total is what it reported before any guard.
	total   tokens
	inDoubt bool
}

// reply is a call as it is compared with calls that may be its twin. It holds no content.
type reply struct {
	figures
	written    tokens
	start, end instant
	labels     *replyLabels
	// responseID is a hash, and zero where there is no id.
	responseID uint64
	traceID    trace.TraceID
	spanID     uint64
	process    uint64
	role       spanfacts.Role
	sampled    bool
	requests   int32
	// absorbed is the scopes of the twins that it has had.
	absorbed []string
	// outer is the call right above it, which may be another layer of it.
	outer layer
	// keeperID is set on a restored twin, which is there only for that span to absorb.
	keeperID uint64
}

type layer struct {
	spanID uint64
	scope  string
}

type replyLabels struct {
	scope, model, responseModel string
	scopeHash                   uint32
}

// response is what is remembered of a reply that has a long id.
type response struct {
	figures
	writtenInput int64
	start, end   int64
	spanID       uint64
	process      uint64
	// scope is a hash, since the table is too large to hold pointers.
	scope   uint32
	sampled bool
	// kept says that the tokens were on this very span, and not on a layer without the id.
	kept bool
}

// overlaps is true of equal times too, which is all that a coarse clock may show.
func (r *response) overlaps(call *reply) bool {
	return r.start <= call.end.nanos && call.start.nanos <= r.end
}

// toolEvidence is what a trace shows about a tool span's id. Its earlier calls are
// the model calls that began before it, did not fail, and have the same nearest agent.
type toolEvidence struct {
	// issued says that a model call in the trace gave this id.
	issued bool
	// repeated says that another span for the same execution keeps this id.
	repeated bool
	// incomplete says that a limit or a flush has hidden a part of the evidence.
	incomplete bool

	anyCallBefore bool // by any agent
	// callsMayBeUnseen says that calls may be in another process, or have no span.
	callsMayBeUnseen bool
	hasEarlierCall   bool
	// unlisted says that an earlier call does not list all of its requests.
	unlisted bool
	// beneathEmptyReply says that the tool runs inside a model span that lists no request.
	beneathEmptyReply bool
	// asked says that an earlier call asked for this tool, under the id askedAs, and
	// that no tool span has answered.
	asked   bool
	askedAs string
	// callsMayFollow says that spans of the calls may still arrive.
	callsMayFollow bool
}
