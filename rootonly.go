package genaiguard

// Under RootOnly a carrier's verdict depends on its ancestors. So it is parked on
// the nearest open one, and moves up until it meets a carrier or the top.

// parkBeneathTop strips the carriers parked on n, and reports whether r must in
// turn wait for its own ancestors.
func (j *judge) parkBeneathTop(n *node, r *record, early bool) bool {
	if b := n.Data.book; b != nil && !r.keep.IsZero() {
		var late []*record
		for _, p := range b.parked {
			switch {
			case !p.awaitsUsage:
			case r.end.before(p.start):
				late = append(late, p)
			default:
				yieldToTop(p, r)
				p.judged, p.awaitsUsage = true, false
				j.readyIfDone(p)
			}
		}
		b.parked = late
	}
	above, _ := n.Above()
	if above == nil || early || r.keep.IsZero() || r.settledEarlier() {
		return false
	}
	if j.calls.creditors > 0 && j.creditorOf(n, r) != nil {
		return false
	}
	r.retained = true
	n.Pin()
	j.park(above, []*record{r})
	return true
}

func (j *judge) park(on *node, records []*record) {
	b := j.bookOf(on)
	for len(b.parked) > 0 && !b.parked[0].awaitsUsage {
		b.parked[0], b.parked = nil, b.parked[1:] // released early
	}
	// Copying the shorter list keeps a deep tree from copying one list many times.
	if len(records) > len(b.parked) {
		records, b.parked = b.parked, records
	}
	b.parked = append(b.parked, records...)
}

func (j *judge) handUpParked(n *node) {
	b := n.Data.book
	parked := b.parked
	b.parked = nil
	if above, _ := n.Above(); above != nil {
		j.park(above, parked)
		return
	}
	for _, p := range parked {
		if p.awaitsUsage {
			j.unpark(p)
		}
	}
}

// unpark lets a parked carrier keep its tokens.
func (j *judge) unpark(r *record) {
	j.concludeUsage(r.node, r)
	var own tally
	contribute(&own, r, false)
	j.send(r.node, &own)
	j.readyIfDone(r)
}
