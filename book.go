package genaiguard

// book is where an open node gathers what has been judged beneath it. A node
// folds its book into its nearest open ancestor's when it closes.
type book struct {
	onTime tally
	// late holds calls that began after a held carrier at or above this node had
	// ended. They are no part of that carrier's total.
	late *tally
	// lent is what ancestors were told before this node closed.
	lent     *tally
	unlentAt int // 1 + its place in callLog.unlent

	innerTools []toolKey
	parked     []*record
	nearest    [ancestorKinds]ancestorMemo
	nextSpare  *book
}

var emptyTally tally

// partOf returns the tally of what the carrier r may have added up. The result
// is read-only.
func (b *book) partOf(r *record) *tally {
	switch {
	case b == nil, b.onTime.beganAfter(r.end): // an earlier guard may have held r back
		return &emptyTally
	case b.late == nil || !b.late.since.isSet() || b.late.beganAfter(r.end):
		return &b.onTime
	default:
		all := new(tally)
		b.addAllTo(all)
		return all
	}
}

func (b *book) addAllTo(t *tally) {
	t.add(&b.onTime)
	if b.late != nil {
		t.add(b.late)
	}
}

func (b *book) isSilent() bool { return b == nil || b.onTime.own.IsZero() && !b.onTime.has(signEcho) }

func (j *judge) bookOf(n *node) *book {
	if n.Data.book == nil {
		if b := j.log().spareBook; b != nil {
			n.Data.book, j.calls.spareBook, b.nextSpare = b, b.nextSpare, nil
			j.calls.spareBooks--
		} else {
			n.Data.book = new(book)
		}
	}
	return n.Data.book
}

func (l *callLog) recycle(b *book) {
	const maxSpareBooks = 4
	if l.spareBooks < maxSpareBooks {
		tools := emptied(b.innerTools)
		*b = book{}
		b.innerTools, b.nextSpare, l.spareBook = tools, l.spareBook, b
		l.spareBooks++
	}
}

// send adds t, which it may change, to the book of n's nearest open ancestor.
func (j *judge) send(n *node, t *tally) {
	above, marks := n.Above()
	if above == nil {
		return
	}
	t.cross(marks)
	b := j.bookOf(above)
	into := &b.onTime
	if j.log().heldCarriers > 0 && t.since.isSet() {
		if held := j.heldAtOrAbove(above); held != nil && t.beganAfter(held.end) {
			if b.late == nil {
				b.late = new(tally)
			}
			into = b.late
		}
	}
	into.add(t)
	j.markUnlent(above)
}

// fold hands on everything that a closing node knows.
func (j *judge) fold(n *node, marks pathMarks) {
	d := &n.Data
	r, b := d.record, d.book
	if b != nil && len(b.parked) > 0 {
		j.handUpParked(n)
	}
	if above, _ := n.Above(); above != nil {
		if b != nil || r != nil && r.hasToolID() {
			j.handUpTools(n, marks)
		}
		if r != nil && !r.awaitsUsage && bearsOnUsage(r) {
			var own tally
			contribute(&own, r, b.isSilent())
			own.signs |= d.signs
			j.send(n, &own)
		} else {
			above.Data.signs |= d.signs
		}
		if b != nil {
			j.sendBook(n, marks)
		}
	}
	if r != nil && r.isCreditor {
		j.dropCreditor(r)
	}
	if b != nil {
		j.unmarkUnlent(b)
		j.calls.recycle(b)
	}
	d.record, d.book = nil, nil
}

func (j *judge) sendBook(n *node, marks pathMarks) {
	r, b := n.Data.record, n.Data.book
	for _, t := range [...]*tally{&b.onTime, b.late} {
		if t != nil {
			seenFromAbove(t, r, marks)
			j.send(n, t)
		}
	}
	if b.lent != nil {
		debt := b.lent.negated()
		j.send(n, &debt)
	}
}

// seenFromAbove changes a tally of spans beneath r, which may be nil, into what
// r's ancestors see.
func seenFromAbove(t *tally, r *record, marks pathMarks) {
	if r != nil && r.judged && r.isCarrier() && !t.beganAfter(r.end) {
		cover(t, r)
	}
	t.cross(marks)
}
