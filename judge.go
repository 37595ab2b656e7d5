package genaiguard

import (
	"github.com/genaiguard/genaiguard/internal/spanfacts"
	"github.com/genaiguard/genaiguard/internal/spantree"
)

type (
	node      = spantree.Node[branch]
	pathMarks = spantree.Marks
)

// What a closed span still means to those beneath it.
const (
	markDelegates pathMarks = 1 << iota
	markTool
	markAgent
	markModel
	markHiddenAgent // an agent without model spans that did not say so when it began
)

// branch is what the judge knows of a span in the tree.
type branch struct {
	tick  uint64      // when it began; greater than any ancestor's
	agent *agentScope // the nearest at or above it
	// record is set from its end until it closes. It closes once nothing that
	// matters to its verdict is open beneath it.
	record *record
	book   *book

	children  int32
	genAIOpen int32          // open branches beneath it that hold GenAI spans
	role      spanfacts.Role // a guess until it ends

	ended        bool
	root         bool // a local root
	outOfSight   bool // its top-most known ancestor has a parent
	stray        bool // an ancestor in this process is missing
	suspect      bool // it may yet prove to be a model call with tool requests
	genAI        bool // it is a GenAI span, or has one beneath
	genAIBeneath bool
	callBeneath  bool // a model call or an agent
	hiddenAgent  bool
	signs        signs
}

// workspace is what the judges of many traces share. One goroutine uses it at a time.
type workspace struct {
	*config
	nodes spantree.Pool[branch]
	books []*book

	firstReady, lastReady *record
	unparsedBytes         int
}

// takeReady returns the records that have their whole verdict, linked by nextReady.
func (w *workspace) takeReady() *record {
	first := w.firstReady
	w.firstReady, w.lastReady = nil, nil
	return first
}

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
	// credit. The epoch changes when either rises.
	heldCarriers, creditors int32
	epoch                   uint32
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

// begin places a span. Parent is nil if it is not in the tree.
func (j *judge) begin(id uint64, parent *node, kind parentage, role spanfacts.Role) *node {
	stray := parent == nil && kind == localParent
	var via pathMarks
	if stray && j.root != nil {
		// It is somewhere beneath the root, behind who knows what.
		parent, via = j.root, markDelegates
	}
	n := j.tree.Add(&j.nodes, id, parent, via)
	j.tick++
	b := &n.Data
	b.tick, b.role, b.root = j.tick, role, kind != localParent
	switch {
	case stray:
		b.stray, b.outOfSight, b.signs = true, true, signPartial
	case parent != nil:
		p := &parent.Data
		p.children++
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
	if n.Pending() > 0 && (r.isWaiting() || r.isCarrier() || r.Role == spanfacts.Model) {
		r.retained = true
		if r.awaitsUsage {
			log.heldCarriers++
			log.epoch++
		} else if !r.isWaiting() && j.source == liveSpans {
			// A silent model span needs no verdict, but is a gap only if its
			// descendants stay silent too.
			j.decide(n, r, false)
		}
	} else if j.source != liveSpans && n.Pending() > 0 && !r.left {
		// Nothing is gained by haste here, and a root's summary gains by waiting.
		r.retained = true
	} else {
		j.closeUpwards(n)
	}
	j.wakeTools()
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
			if r.awaitsUsage && r.retained {
				j.calls.heldCarriers--
			}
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

func (b *branch) marks() (marks pathMarks) {
	if b.role == spanfacts.Plain {
		return 0
	}
	if delegates(b.role, b.record != nil && b.record.carried()) {
		marks |= markDelegates
	}
	switch b.role {
	case spanfacts.Tool:
		marks |= markTool
	case spanfacts.Agent:
		marks |= markAgent
	case spanfacts.Model:
		marks |= markModel
	}
	if b.hiddenAgent {
		marks |= markHiddenAgent
	}
	return marks
}

// decide asks the rules about r. Early means that it may not wait for what is
// still open beneath it.
func (j *judge) decide(n *node, r *record, early bool) {
	r.judged = true
	if r.awaitsUsage {
		j.decideUsage(n, r, early)
	} else {
		judgeAlone(r, j.config)
		j.noteEarlierRepair(n, r)
	}
	if j.source == arrivingSpans {
		j.flagIfBridging(n, r)
	}
	if n.Data.root {
		j.summariseRoot(n, r)
	}
	if r.awaitsID {
		j.decideID(n, r, early)
	} else {
		j.readyIfDone(r)
	}
}

func (j *judge) decideUsage(n *node, r *record, early bool) {
	b := &n.Data
	if early && n.Pending() > 0 {
		j.lendTo(n)
	}
	var scratch tally
	s := situation{beneath: b.book.partOf(r, &scratch), early: early, genAIBeneath: b.genAIBeneath}
	if early {
		s.genAIOpen = b.genAIOpen > 0
		s.genAIBeneath = s.genAIBeneath || j.hurried // who knows what has not arrived
	}
	if r.Role == spanfacts.Model && r.ID != "" && !s.beneath.own.IsZero() {
		s.idSeen = j.calls.twins.hasResponse(r)
	}
	divideUsage(r, j.accounting, s)
	judgeAlone(r, j.config)
	r.early = early

	blind := (b.signs|s.beneath.signs)&signBlind != 0
	if blind && j.lastStrayCall > b.tick && n != j.root {
		r.loss = causeLostAncestry
	}
	doubtIfLossy(r)
	if j.accounting == RootOnly && j.parkBeneathTop(n, r, early) {
		return
	}
	j.concludeUsage(n, r)
}

// concludeUsage applies what depends on spans beside and above a carrier.
func (j *judge) concludeUsage(n *node, r *record) {
	r.awaitsUsage = false
	var keeper *node
	if r.Role.IsCall() && !r.keep.IsZero() {
		keeper = j.pairTwin(n, r)
	}
	if j.calls.creditors > 0 && !r.counted.IsZero() {
		j.giveWay(n, r, keeper)
	}
	if n.Pending() > 0 && !r.credit.IsZero() {
		j.addCreditor(r)
	}
}

// release gives a waiting record its verdict now.
func (j *judge) release(r *record) {
	n := r.node
	switch {
	case !r.judged:
		if r.awaitsUsage {
			j.calls.heldCarriers--
		}
		j.decide(n, r, true)
		j.markUnlent(n)
	case r.awaitsUsage:
		j.unpark(r)
	}
	if r.awaitsID {
		j.concludeID(r, j.idSoFar(r))
	}
	j.parseAndTrim() // the trace may linger for long
}

func (j *judge) readyIfDone(r *record) {
	if r.isWaiting() {
		return
	}
	if j.lastReady == nil {
		j.firstReady = r
	} else {
		j.lastReady.nextReady = r
	}
	j.lastReady = r
}

func (j *judge) summariseRoot(n *node, r *record) {
	b := &n.Data
	if above, _ := n.Above(); above == nil && b.book != nil && len(b.book.parked) > 0 {
		j.handUpParked(n)
	}
	var whole tally
	contribute(&whole, r, b.book.isSilent())
	whole.signs |= b.signs
	if b.book != nil {
		b.book.addAllTo(&whole)
	}
	if n.Pending() > 0 || r.awaitsUsage || b.book != nil && len(b.book.parked) > 0 {
		whole.signs |= signPartial
		if earlierSummary(&r.Facts) != noSummary && j.source == liveSpans {
			return // what looks live may just be held by the earlier guard
		}
		if j.sawUsage && b.genAIBeneath || b.genAIOpen > 0 && b.callBeneath {
			whole.signs |= signUsage
		}
	}
	summarise(r, &whole, j.sawUsage)
}

// forgetOldest forgets the span that closed first.
func (j *judge) forgetOldest() {
	j.forgot = true
	if above := j.tree.ForgetOldest(&j.nodes); above != nil {
		above.Data.signs |= signBlind
	}
}

// reset readies j for another trace. No record may be waiting.
func (j *judge) reset() {
	j.tree.Clear(&j.nodes)
	if log := j.calls; log != nil {
		j.dropReplies()
		log.tools.reset()
		log.twins.reset()
		log.unlent = emptied(log.unlent)
		log.heldCarriers, log.creditors = 0, 0
	}
	j.root, j.tick, j.suspects, j.lastStrayCall = nil, 0, 0, 0
	j.sawRoot, j.sawAgent, j.sawUsage, j.sawUnseen, j.forgot = false, false, false, false, false
}

// emptied returns an empty slice that reuses s only if s is small.
func emptied[S ~[]T, T any](s S) S {
	const maxReused = 16
	if cap(s) > maxReused {
		return nil
	}
	clear(s)
	return s[:0]
}

// judgeUntracked judges a span whose trace was forgotten, or whose start was never seen.
func judgeUntracked(r *record, c *config, root bool) {
	if r.isCarrier() {
		divideUsage(r, c.accounting, situation{beneath: new(tally)})
		r.loss = causeForgotten
		doubtIfLossy(r)
		if root {
			r.summary = partialSummary
		}
	}
	judgeAlone(r, c)
	if r.hasToolID() && r.sampled {
		r.setID(idWithoutEvidence(r))
	}
}
