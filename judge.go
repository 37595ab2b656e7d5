package genaiguard

import (
	"github.com/genaiguard/genaiguard/internal/spanfacts"
	"github.com/genaiguard/genaiguard/internal/spantree"
)

// judge follows one trace. It is told when spans begin and end, asks the rules
// about each as soon as their answer is final, and queues it on the workspace.
type judge struct {
	*workspace
	tree  spantree.Tree[branch]
	calls *callLog // nil until the trace shows a GenAI span
	root  *node    // while the trace's only local root is open
	// firstAgent is kept from trace to trace, which saves most an allocation.
	firstAgent *agentScope
	tick       uint64

	suspects      int32
	liveCalls     int32  // the suspects that are known to be model calls
	lastStrayCall uint64 // the tick of the latest stray span with usage
	sawRoot       bool
	sawAgent      bool
	sawUsage      bool
	sawUnseen     bool // a span had children that never came by
	forgot        bool // some of the trace's past is lost
	hurried       bool // arriving spans could not wait for the trace to be quiet
	source        source
}

// source is where a judge's spans come from.
type source uint8

const (
	liveSpans     source = iota
	finishedSpans        // all are known beforehand
	arrivingSpans        // finished, and more may come
)

// callLog is the part of a judge that only GenAI traces need.
type callLog struct {
	tools  toolLog
	twins  twinLog
	unlent unlentNodes
	// The numbers of open carriers that wait for a verdict, and that left with
	// credit.
	heldCarriers, creditors int32
	arrivals                arrivals

	heldSpans  int32 // by a processor
	spareBooks int32
	spareBook  *book
}

func (j *judge) log() *callLog {
	if j.calls == nil {
		j.calls = new(callLog)
	}
	return j.calls
}

// parentage says where a span's parent is.
type parentage uint8

const (
	noParent parentage = iota
	localParent
	remoteParent
)

func parentageOf(parentID uint64, remote bool) parentage {
	switch {
	case parentID == 0:
		return noParent
	case remote:
		return remoteParent
	default:
		return localParent
	}
}

func (j *judge) hasBegun() bool { return j.tick > 0 }

func (j *judge) parentNode(parentID uint64, kind parentage) *node {
	if kind == noParent {
		return nil
	}
	return j.tree.Find(parentID)
}

// begin places a span. Parent is nil if it is not in the tree.
func (j *judge) begin(id uint64, parent *node, kind parentage, role spanfacts.Role) *node {
	stray := parent == nil && kind == localParent
	var via pathMarks
	if stray && j.root != nil {
		// It is somewhere beneath the root, behind who knows what.
		parent, via = j.root, markDelegates
	}
	n := j.tree.Add(id, parent, via)
	j.tick++
	b := &n.Data
	b.tick, b.role, b.root = j.tick, role, kind != localParent
	switch {
	case stray:
		b.stray, b.outOfSight, b.signs = true, true, signPartial
	case parent != nil:
		p := &parent.Data
		if p.children++; p.firstChild == 0 {
			p.firstChild = j.tick
		}
		b.agent, b.stray, b.outOfSight = p.agent, p.stray, p.outOfSight
	default:
		b.outOfSight = kind == remoteParent
		if j.root = nil; !j.sawRoot {
			j.root, j.sawRoot = n, true
		}
	}

	if role == spanfacts.Plain || role == spanfacts.Model {
		b.suspect = true
		j.suspects++
	}
	if role == spanfacts.Model {
		j.liveCalls++
	}
	if role != spanfacts.Plain {
		j.announce(n)
		if role == spanfacts.Agent {
			b.agent = j.newAgent()
		}
	}
	return n
}

// announce tells n's ancestors that a GenAI span is beneath them. It stops at the
// first that knows, so each ancestor is told once.
func (j *judge) announce(n *node) {
	role := n.Data.role
	isCall := role == spanfacts.Model || role == spanfacts.Agent
	if n.Data.stray && role != spanfacts.Tool {
		j.lastStrayCall = max(j.lastStrayCall, n.Data.tick)
	}
	for {
		above, _ := n.Above()
		first := !n.Data.genAI
		n.Data.genAI = true
		if above == nil {
			return
		}
		a := &above.Data
		if first {
			a.genAIOpen++
		}
		if a.genAIBeneath && (a.callBeneath || !isCall) {
			return
		}
		a.genAIBeneath = true
		if isCall {
			if a.callBeneath = true; a.role == spanfacts.Plain {
				j.clearSuspect(above)
			}
			// Above a tool may be the model call that asked for it.
			isCall = a.role != spanfacts.Tool
		}
		n = above
	}
}

// endPlain ends a span that says nothing of GenAI, and needs no verdict.
func (j *judge) endPlain(n *node, children int) {
	j.noteEnd(n, spanfacts.Plain, children)
	j.closeUpwards(n)
	j.wakeTools()
}

// end ends a span. Its record is ready on return, unless it is waiting.
func (j *judge) end(n *node, r *record, children int) {
	b, log := &n.Data, j.log()
	guess := b.role
	j.noteEnd(n, r.Role, children)
	b.record, r.node, r.endOrder = r, n, j.tick
	if j.source == liveSpans {
		r.start.tick, r.end.tick = b.tick, j.tick
	}
	if r.Role != guess && r.Role != spanfacts.Plain || r.Role == spanfacts.Plain && r.isCarrier() {
		j.announce(n)
	}
	j.sawUsage = j.sawUsage || !r.Usage.IsZero() || r.carried() || r.hasInvalidCount()
	j.noteForTools(r)

	r.awaitsUsage = r.isCarrier() && !r.left
	r.awaitsID = r.hasToolID() && r.sampled && !r.left
	r.retained = n.Pending() > 0 && j.staysOpen(r)
	switch {
	case !r.retained:
		j.closeUpwards(n)
	case r.awaitsUsage:
		log.heldCarriers++
		log.arrivals.note(n)
	case !r.isWaiting() && j.source == liveSpans:
		j.decide(n, r, false)
		j.lingerOpen(n)
	}
	j.wakeTools()
}

// staysOpen reports whether an ended span's node waits for its open descendants.
// A silent model span needs no verdict, but is a gap only if they stay silent too.
// Among finished spans haste gains nothing, and a root's summary gains by waiting.
func (j *judge) staysOpen(r *record) bool {
	return r.isWaiting() || r.isCarrier() || r.Role == spanfacts.Model || j.source != liveSpans && !r.left
}

func (j *judge) noteEnd(n *node, role spanfacts.Role, children int) {
	b := &n.Data
	j.tick++
	j.clearSuspect(n)
	if b.role == spanfacts.Agent {
		j.endAgent(b.agent)
	} else if role == spanfacts.Agent && !b.callBeneath {
		b.hiddenAgent = true
	}
	b.ended, b.role = true, role
	if children > int(b.children) {
		b.signs |= signPartial | signBlind
		j.sawUnseen = true
	}
}

// closeUpwards closes n, and each ended ancestor that was waiting only for it.
func (j *judge) closeUpwards(n *node) {
	for {
		b := &n.Data
		if r := b.record; r != nil && !r.judged {
			j.decide(n, r, j.hurried)
		}
		above, _ := n.Above()
		marks := b.marks()
		if b.book != nil || b.record != nil || b.signs != 0 {
			j.fold(n, marks)
		}
		if above != nil && b.genAI {
			above.Data.genAIOpen += b.genAIOpen - 1
		}
		if n == j.root {
			j.root = nil
		}
		j.tree.Close(n, marks)
		if above == nil || !above.Data.ended || above.Pending() > 0 {
			return
		}
		n = above
	}
}

// forgetOldest forgets the span that closed first.
func (j *judge) forgetOldest() {
	j.forgot = true
	if above := j.tree.ForgetOldest(); above != nil {
		above.Data.signs |= signBlind
	}
}

// shrink bounds what an idle trace keeps while memory is short.
func (j *judge) shrink() {
	const few = 16
	for j.tree.Closed() > 0 {
		j.forgetOldest()
	}
	if j.tree.Shrink(); j.calls == nil {
		return
	}
	j.calls.spareBook, j.calls.spareBooks = nil, 0
	twins := &j.calls.twins
	abandoned := j.hasCreditors() // a span has given up waiting here
	if abandoned || j.suspects+j.calls.heldCarriers == 0 {
		twins.forgetAllBut(0)
	} else {
		twins.forgetAllBut(few)
	}
	twins.candidates = append([]twinCandidate(nil), twins.candidates...)
	if l := &j.calls.tools; l.size > 4*few || l.olderIDs != nil || abandoned && l.size > 0 {
		l.forgetAll()
	}
}

// reset readies j for another trace, and keeps room for about maxKept calls. No
// record may be waiting.
func (j *judge) reset(maxKept int) {
	j.tree.Clear(2 * maxKept)
	if log := j.calls; log != nil {
		log.tools.reset(maxKept)
		log.twins.reset(maxKept)
		log.unlent = emptied(log.unlent)
		log.heldCarriers, log.creditors, log.arrivals = 0, 0, arrivals{earliest: log.arrivals.earliest[:0]}
	}
	j.root, j.tick, j.suspects, j.liveCalls, j.lastStrayCall = nil, 0, 0, 0, 0
	j.sawRoot, j.sawAgent, j.sawUsage, j.sawUnseen, j.forgot = false, false, false, false, false
}
