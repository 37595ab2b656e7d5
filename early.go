package genaiguard

import "container/heap"

// A carrier that must leave before its descendants needs two things. Open nodes
// lend it what they have gathered so far. And what it leaves with becomes a
// credit, which its late descendants use up.

// unlentNodes is a heap of the open nodes whose books hold more than their
// ancestors know, the last to begin on top.
type unlentNodes []*node

func (u unlentNodes) Len() int           { return len(u) }
func (u unlentNodes) Less(i, k int) bool { return u[i].Data.tick > u[k].Data.tick }

func (u unlentNodes) Swap(i, k int) {
	u[i], u[k] = u[k], u[i]
	u[i].Data.book.unlentAt, u[k].Data.book.unlentAt = i+1, k+1
}

func (u *unlentNodes) Push(item any) {
	n := item.(*node)
	*u = append(*u, n)
	n.Data.book.unlentAt = len(*u)
}

func (u *unlentNodes) Pop() any {
	last := len(*u) - 1
	n := (*u)[last]
	(*u)[last], *u, n.Data.book.unlentAt = nil, (*u)[:last], 0
	return n
}

func (j *judge) markUnlent(n *node) {
	if above, _ := n.Above(); above != nil && !n.Closed() && j.bookOf(n).unlentAt == 0 {
		heap.Push(&j.calls.unlent, n)
	}
}

func (j *judge) unmarkUnlent(b *book) {
	if b.unlentAt != 0 {
		heap.Remove(&j.calls.unlent, b.unlentAt-1)
	}
}

// lendTo brings top's book up to date with all that is beneath it. Descendants
// begin after their ancestors, so going from the latest lends each node once.
func (j *judge) lendTo(top *node) {
	for unlent := &j.calls.unlent; len(*unlent) > 0 && (*unlent)[0].Data.tick > top.Data.tick; {
		n := heap.Pop(unlent).(*node)
		r, b := n.Data.record, n.Data.book

		now := b.onTime
		seenFromAbove(&now, r, n.Data.marks())
		if r != nil && r.judged && r.isCarrier() {
			var own tally
			contribute(&own, r, false)
			now.add(&own)
		}
		if b.lent == nil {
			b.lent = new(tally)
		}
		change := b.lent.negated()
		change.add(&now)
		*b.lent = now
		j.send(n, &change)
	}
}

// lingerOpen follows the verdict on a node that stays open. In a relay that node
// is the last thing which its parent was waiting for, since all beneath it began
// after the parent had ended.
func (j *judge) lingerOpen(n *node) {
	if n.Data.record.isCarrier() {
		j.markUnlent(n)
	}
	for {
		p, _ := n.Above()
		if p == nil || !p.Data.ended || p.Pending() > 1 || n.Data.firstChild < p.Data.record.endOrder {
			return
		}
		j.lendTo(p)
		j.closeUpwards(p)
	}
}

func (j *judge) hasCreditors() bool { return j.calls != nil && j.calls.creditors > 0 }

func (j *judge) addCreditor(r *record) {
	r.isCreditor = true
	j.log().creditors++
	j.calls.arrivals.note(r.node)
}

func (j *judge) dropCreditor(r *record) {
	r.isCreditor = false
	j.calls.creditors--
}

// giveWay settles a judged carrier against an ancestor that has left. Keeper is
// the node of the twin that kept r's tokens, if there is one.
func (j *judge) giveWay(n *node, r *record, keeper *node) {
	creditor := j.creditorOf(n, r)
	switch {
	case creditor == nil:
		return
	case r.duplicateOf != 0:
		if keeper == nil || !isBeneath(keeper, creditor.node) {
			// Both the twin and the creditor have left with these tokens.
			creditor.credit = creditor.credit.Less(r.counted)
			r.flagAmbiguous(causeTooLate)
		}
	case r.wasCredited():
		creditor.credit = creditor.credit.Less(r.Rare.Credited)
	case !r.settledEarlier():
		useCredit(r, creditor)
	}
	if creditor.credit.IsZero() {
		j.dropCreditor(creditor)
	}
}

// noteEarlierRepair accounts for a span that an earlier guard left without tokens.
func (j *judge) noteEarlierRepair(n *node, r *record) {
	if r.Rare == nil {
		return
	}
	// Only for a keeper that is still known, whose entry is forgotten with it.
	if keeper := r.twinKeeper(); keeper != 0 && j.tree.Find(keeper) != nil {
		j.calls.twins.noteAbsorbed(keeper, r.scope)
	}
	if r.wasCredited() && j.calls.creditors > 0 {
		j.giveWay(n, r, nil)
	}
}

// creditorOf returns the ancestor whose credit r uses, or nil.
func (j *judge) creditorOf(n *node, r *record) *record {
	// Ancestors that ended before r began come in runs, as in a relay, and those
	// above such a run have nearly always ended too.
	const maxEndedTooSoon = 64
	var path pathMarks
	for range maxEndedTooSoon {
		above, marks := j.nearestAbove(n, creditorAncestor)
		if above == nil {
			return nil
		}
		path |= marks
		if creditor := above.Data.record; !creditor.end.before(r.start) {
			if canUseCredit(r, creditor, path&markTool != 0 && j.accounting != RootOnly) {
				return creditor
			}
			return nil
		}
		n, path = above, path|above.Data.marks()
	}
	return nil
}

func (j *judge) heldAtOrAbove(n *node) *record {
	if !heldAncestor.fits(n) {
		if n, _ = j.nearestAbove(n, heldAncestor); n == nil {
			return nil
		}
	}
	return n.Data.record
}
