package genaiguard

// This file says when a live trace's spans are judged, and when they may leave.

import (
	"cmp"
	"slices"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/genaiguard/genaiguard/internal/holdqueue"
	"github.com/genaiguard/genaiguard/internal/spanfacts"
)

const (
	// maxEndedSpans is how many a live trace gathers before it prunes the older half.
	maxEndedSpans = 4096
	// maxOpenTwins is how many open spans a call looks through for its twin.
	maxOpenTwins = 256
)

// liveTrace is a trace whose spans are told as they start and end. The table's
// lock guards it.
type liveTrace struct {
	traceTree
	holds *holdqueue.Queue[heldID]
	// held is the ended spans that have not left, in the order of their ends.
	held []*node
	// leaving collects the spans that are free to go, for the caller to take.
	leaving departures
	// soleRoot is the trace's root, while it has just one.
	soleRoot            *node
	tick                uint64
	pruneAt             int
	creditUntil         instant
	hasRoot, anyMissing bool
	// anyRole says that some span has begun with a role.
	anyRole bool
}

// Size counts the lists of a trace that has given up waiting as a few spans, as its
// open spans have likely leaked.
func (t *liveTrace) Size() (open, ended int) {
	const listsWeight = 8
	if open, ended = len(t.Open()), t.Allocated()-len(t.Open()); t.leftEarly {
		ended += listsWeight
	}
	return open, ended
}

// Lingers keeps a finished trace for a worker that may still run a requested tool.
func (t *liveTrace) Lingers() bool { return t.hasGenAI && t.hasUnansweredRequest() }

func (t *liveTrace) Shrink() { t.pruneTo(0) }

func (t *liveTrace) Reset() {
	for _, n := range t.Nodes() {
		if s := n.Data.span; s != nil {
			s.free()
		}
	}
	t.reset()
	*t = liveTrace{traceTree: t.traceTree, holds: t.holds, held: t.held}
}

func (t *liveTrace) pruneTo(newest int) {
	if until := t.prune(newest); t.creditUntil.before(until) {
		t.creditUntil = until
	}
	if t.pruneAt = len(t.Nodes()) - len(t.Open()); t.soleRoot != nil && !t.soleRoot.Data.root {
		t.soleRoot = nil
	}
	t.pruneAt = max(t.pruneAt-newest, len(t.Open()))
}

// start is what is known of a span as it begins.
type start struct {
	id, parentID uint64
	// role is a guess, and scope is set if that is a call.
	role                            spanfacts.Role
	scope                           string
	sampled, remoteParent, toolLoop bool
}

func (t *liveTrace) showsGenAI() bool { return t.hasGenAI || t.anyRole }

func (t *liveTrace) start(s *start) {
	var parent *node
	if s.parentID != 0 {
		if parent = t.Find(s.parentID); parent == nil && !s.remoteParent {
			parent, t.anyMissing = t.addMissing(s.parentID, t.soleRoot), true
			t.End(parent)
		}
	}
	t.tick++
	n := t.Add(s.id, parent)
	n.Data.began, n.Data.sampled, n.Data.root = t.tick, s.sampled, s.parentID == 0 || s.remoteParent
	n.Data.toolLoop = s.toolLoop
	if s.remoteParent {
		n.Data.via = otherClock
	}
	if s.role != spanfacts.Plain {
		n.Data.role, n.Data.scope, t.anyRole = s.role, s.scope, true
	}
	if parent == nil {
		if t.soleRoot = n; t.hasRoot {
			t.soleRoot = nil
		}
		t.hasRoot = true
	}
}

// startForgotten places a span that is ending, and whose start is forgotten or was
// never seen.
func (t *liveTrace) startForgotten(ended sdktrace.ReadOnlySpan, s *span) *node {
	self, parent := ended.SpanContext(), ended.Parent()
	n := t.Add(spanKey(self.SpanID()), nil)
	n.Data.sampled, n.Data.root = self.IsSampled(), s != nil && (!parent.HasSpanID() || parent.IsRemote())
	if s != nil {
		s.lost = forgottenTrace
	}
	return n
}

// needsVerdict reports whether a span that has nothing of GenAI must be judged all
// the same: a root for its summary, a span that was taken for a call, or one that
// outlives its root above a silent call.
func (t *liveTrace) needsVerdict(n *node, ended sdktrace.ReadOnlySpan) bool {
	if n.Data.role == spanfacts.Model && (t.leftEarly || n.Data.promised != nil || ended.DroppedAttributes() > 0) {
		return true
	}
	if n.Data.root && !t.hasGenAI {
		return slices.ContainsFunc(t.Open(), func(open *node) bool { return open.Data.role.IsCall() })
	}
	outlivesRoot := t.hasGenAI && len(t.silent) > 0 && (t.soleRoot == nil || t.soleRoot.Ended())
	return n.Data.root || outlivesRoot
}

// end notes an ended span, whose s is nil if it needs no verdict. Those that are
// then free to go are added to t.leaving.
func (t *liveTrace) end(n *node, s *span, sdk sdktrace.ReadOnlySpan) {
	t.tick++
	t.End(n)
	if n.Data.role = spanfacts.Plain; len(t.held) > 0 && len(t.ids) > 0 {
		t.noteUnseenChildren(n, sdk)
	}
	if s != nil {
		s.id, s.sampled, s.start.tick, s.end.tick = n.ID, n.Data.sampled, n.Data.began, t.tick
		if s.start.before(t.creditUntil) {
			s.lost = forgottenTrace
		}
		t.noteEnded(n, s, t.anyMissing)
		s.sdk, s.waitsFor, t.held = sdk, n, append(t.held, n)
		s.holders.Store(2)
		if n.Data.awaited = true; !n.Closed() && !s.dependsOnBeneath() {
			t.judge(n, false)
		}
	}
	if !n.Closed() {
		t.wake(n)
	}
	for closed := n; closed != nil && closed.Closed() && len(t.held) > 0; closed = closed.Parent {
		if s := closed.Data.span; s != nil && !s.judged {
			t.judge(closed, false)
		}
		t.wake(closed)
	}
	if len(t.Nodes())-len(t.Open()) > t.pruneAt+maxEndedSpans {
		t.pruneTo(maxEndedSpans / 2)
	}
}

// noteUnseenChildren notices children that a sampler dropped, which may be model calls.
func (t *liveTrace) noteUnseenChildren(n *node, sdk sdktrace.ReadOnlySpan) {
	unseen := sdk.ChildSpanCount()
	for range n.Children {
		unseen--
	}
	t.hasUnseenSpans = t.hasUnseenSpans || unseen > 0
}

// wake looks again at the spans that wait for n, and then at n itself.
func (t *liveTrace) wake(n *node) {
	if !n.Data.awaited {
		return
	}
	n.Data.awaited = false
	for _, itself := range [...]bool{false, true} {
		for i := 0; i < len(t.held); i++ {
			held, s := t.held[i], t.held[i].Data.span
			if s.waitsFor != n || (held == n) != itself {
				continue
			}
			var evidence toolEvidence
			if s.waitsFor = t.blockerOf(held, &evidence); s.waitsFor != nil {
				s.waitsFor.Data.awaited = true
				continue
			}
			t.leave(i, &evidence)
			i--
		}
	}
}

// blockerOf returns a span that the one at n must wait for, or nil. It also fills
// in the evidence about its tool-call id.
func (t *liveTrace) blockerOf(n *node, evidence *toolEvidence) *node {
	s := n.Data.span
	if !s.judged {
		return n
	}
	if s.hasToolID() {
		*evidence = t.toolEvidenceOf(n)
		if blocker := t.mayChangeID(n, evidence); blocker != nil {
			return blocker
		}
	}
	if s.keep.Tokens.IsZero() && !s.silent || s.settledEarlier() {
		return nil
	}
	if t.config.accounting == RootOnly {
		for above := range ancestors(n) {
			if !isJudged(above) {
				return above
			}
		}
	}
	if above := unjudgedCallAbove(n); above != nil || !mayHaveTwin(s) {
		return above
	}
	return t.openCallBeside(n)
}

func isJudged(n *node) bool { return n.Ended() && (n.Data.span == nil || n.Data.span.judged) }

// unjudgedCallAbove returns a span that may be an outer layer of the call at n.
func unjudgedCallAbove(n *node) *node {
	for range maxNesting + 1 {
		if n = callAbove(n); n == nil || !isJudged(n) {
			return n
		}
	}
	return nil
}

// openCallBeside returns a call that may be a twin of the span at n, or whose reply
// that span may be passing on.
func (t *liveTrace) openCallBeside(n *node) *node {
	s, open := n.Data.span, t.Open()
	for _, other := range open[max(len(open)-maxOpenTwins, 0):] {
		o := &other.Data
		mayPair := o.role == s.Role && o.scope != s.scope.Name
		if s.Role == spanfacts.Plain {
			mayPair = o.role == spanfacts.Model && o.scope == s.scope.Name
		}
		if mayPair && o.began < s.end.tick && !inOneLine(other, n) {
			return other
		}
	}
	return nil
}

// mayChangeID returns an open span that may yet change the verdict on the id at n:
// one that may issue it, or turn out to be the agent of the tool or of a call.
func (t *liveTrace) mayChangeID(n *node, evidence *toolEvidence) (blocker *node) {
	s := n.Data.span
	if evidence.issued || evidence.repeated || isPlaceholderID(&s.reported) || t.staysUnverified(n, evidence) {
		return nil
	}
	agent := nearestAgent(n, false)
	for _, open := range t.Open() {
		switch role := open.Data.role; {
		case open.Data.began > s.end.tick:
		case role == spanfacts.Model:
			return open
		case role != spanfacts.Plain, blocker != nil:
		case agent != nil && agent.IsBeneath(open), open.Parent == nil && len(t.calls) > 0 && n.IsBeneath(open):
			// It is above the tool and its calls alike.
		default:
			blocker = open
		}
	}
	// An agent that ends with usage shows that its calls have no spans.
	if blocker == nil && agent != nil && !agent.Ended() && !evidence.anyCallBefore && judgeID(&s.reported, evidence) == neverAsked {
		return agent
	}
	return blocker
}

func (t *liveTrace) leave(i int, evidence *toolEvidence) {
	n, s := t.held[i], t.held[i].Data.span
	t.held = slices.Delete(t.held, i, i+1)
	if t.conclude(n, evidence); s.ticket != nil {
		t.holds.Remove(s.ticket)
		s.ticket = nil
	}
	t.leaving.add(s)
}

func (t *liveTrace) takeLeaving() (leaving departures) {
	if t.leaving.first != nil {
		leaving, t.leaving = t.leaving, departures{}
	}
	return leaving
}

// hold starts the clock on a span that has just ended, if it waits. It reports whether it does.
func (t *liveTrace) hold(n *node, s *span) bool {
	if s.left {
		return false
	}
	if s.ticket = t.holds.Add(heldID{t.id, n.ID}, 1); s.ticket == nil {
		t.release(n.ID, releasedByLimit, t.config.maxHold > 0)
	}
	return !s.left
}

// release makes a held span leave now, after the held spans beneath it. Final says
// that the open spans will never end.
func (t *liveTrace) release(id uint64, why releaseReason, final bool) {
	at := slices.IndexFunc(t.held, func(held *node) bool { return held.ID == id })
	if at < 0 {
		return
	}
	top := t.held[at]
	due := []*node{top}
	for _, held := range t.held {
		if !top.Data.span.judged && held.Data.began > top.Data.began && held.IsBeneath(top) {
			due = append(due, held)
		}
	}
	slices.SortFunc(due, func(a, b *node) int { return cmp.Compare(b.Data.began, a.Data.began) })
	for _, n := range due {
		if !n.Data.span.judged {
			t.judge(n, final)
		}
	}
	for _, n := range due {
		t.leaveEarly(n, why, final)
	}
	for _, n := range due {
		t.wake(n)
	}
}

func (t *liveTrace) leaveEarly(n *node, why releaseReason, final bool) {
	s := n.Data.span
	var evidence toolEvidence
	if s.hasToolID() {
		// A span that has not said what it is must not let a made-up id out.
		evidence = t.toolEvidenceOf(n)
		blocker := t.mayChangeID(n, &evidence)
		evidence.incomplete = evidence.incomplete || blocker != nil && (blocker.Data.role == spanfacts.Model || !evidence.asked)
	}
	if s.Role == spanfacts.Plain && why == releasedByFlush && !final && !s.keep.Tokens.IsZero() && !s.settledEarlier() {
		if call := unjudgedCallAbove(n); call != nil && !call.Ended() && call.Data.role == spanfacts.Model && call.Data.sampled == s.sampled {
			promiseToCall(s, call)
		}
	}
	t.leave(slices.Index(t.held, n), &evidence)
	t.leaving.early[why]++
}
