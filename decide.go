package genaiguard

import "github.com/genaiguard/genaiguard/internal/spanfacts"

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
	if r.retained {
		j.calls.heldCarriers--
	}
	if early && n.Pending() > 0 {
		j.lendTo(n)
	}
	s := situation{beneath: b.book.partOf(r), early: early, genAIBeneath: b.genAIBeneath}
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
	r.vouched = j.source == liveSpans && !r.beneath.IsZero() && mayLookOtherwiseLater(r, b.book)

	blind := (b.signs|s.beneath.signs)&signBlind != 0
	if blind && j.lastStrayCall > b.tick {
		r.loss = causeLostAncestry
	}
	doubtIfLossy(r)
	if j.accounting == RootOnly && j.parkBeneathTop(n, r, early) {
		return
	}
	j.concludeUsage(n, r)
}

// mayLookOtherwiseLater reports whether a later guard may split what is beneath r
// differently. It gets r after calls that began too late to be a part of it, and
// sees doubtful tokens where they were kept, not where they belong.
func mayLookOtherwiseLater(r *record, b *book) bool {
	return b.late != nil && b.late.beganAfter(r.end) || b.onTime.has(signAmbiguous)
}

// concludeUsage applies what depends on spans beside and above a carrier.
func (j *judge) concludeUsage(n *node, r *record) {
	r.awaitsUsage = false
	var keeper *node
	if r.Role.IsCall() && !r.keep.IsZero() && !r.settledEarlier() {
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
		j.decide(n, r, true)
		j.lingerOpen(n)
	case r.awaitsUsage:
		r.early = true
		j.unpark(r)
	}
	if r.awaitsID {
		j.concludeID(r, j.idSoFar(r))
	}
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
	if earlierSummary(&r.Facts) == partialSummary && !b.outlived {
		whole.signs |= signPartial // what that guard missed may be missing still
	}
	summarise(r, &whole, j.sawUsage)
}

// judgeUntracked judges a span whose trace was forgotten, or whose start was never seen.
func judgeUntracked(r *record, c *config, root bool) {
	if r.isCarrier() {
		divideUsage(r, c.accounting, situation{beneath: &emptyTally})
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
