package genaiguard

import (
	"cmp"
	"slices"

	"github.com/genaiguard/genaiguard/internal/spanfacts"
)

// A carrier that must leave before its descendants needs two things. Open nodes
// lend it what they have gathered so far. And what it leaves with becomes a
// credit, which its late descendants use up.

func (j *judge) markUnlent(n *node) {
	if above, _ := n.Above(); above == nil || n.Closed() {
		return
	}
	if b := j.bookOf(n); b.unlentAt == 0 {
		j.calls.unlent = append(j.calls.unlent, n)
		b.unlentAt = len(j.calls.unlent)
	}
}

func (j *judge) unmarkUnlent(b *book) {
	if b.unlentAt == 0 {
		return
	}
	list := j.calls.unlent
	last := len(list) - 1
	list[last].Data.book.unlentAt = b.unlentAt
	list[b.unlentAt-1], list[last] = list[last], nil
	j.calls.unlent, b.unlentAt = list[:last], 0
}

// lendAll brings every open node's book up to date with all that is beneath it.
// Going deepest first makes one pass enough for a chain.
func (j *judge) lendAll() {
	log := j.calls
	slices.SortFunc(log.unlent, func(a, b *node) int { return cmp.Compare(a.Data.tick, b.Data.tick) })
	for i, n := range log.unlent {
		n.Data.book.unlentAt = i + 1
	}
	for len(log.unlent) > 0 {
		n := log.unlent[len(log.unlent)-1]
		r, b := n.Data.record, n.Data.book
		j.unmarkUnlent(b)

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

func (j *judge) addCreditor(r *record) {
	r.isCreditor = true
	j.log().creditors++
	j.calls.epoch++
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
	if keeper := r.twinKeeper(); keeper != 0 {
		j.calls.twins.noteAbsorbed(keeper, r.scope)
	}
	if r.wasCredited() && j.calls.creditors > 0 {
		j.giveWay(n, r, nil)
	}
}

// flagIfBridging flags a late span that joins two parts of a trace which have
// both left with the same tokens.
func (j *judge) flagIfBridging(n *node, r *record) {
	b := n.Data.book
	if b == nil || !b.onTime.has(signGone) || r.Role == spanfacts.Tool || j.calls.creditors == 0 {
		return
	}
	if creditor := j.creditorOf(n, r); creditor != nil {
		b.onTime.signs &^= signGone
		r.witness = creditor.spanRef
		r.flagAmbiguous(causeTooLate)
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
