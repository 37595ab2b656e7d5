package genaiguard

import "slices"

// ancestorKind is a kind of ended carrier that descendants look for.
type ancestorKind uint8

const (
	heldAncestor ancestorKind = iota
	creditorAncestor
	ancestorKinds
)

func (k ancestorKind) fits(n *node) bool {
	r := n.Data.record
	if k == creditorAncestor {
		return r != nil && r.isCreditor
	}
	return r != nil && r.awaitsUsage && !r.judged
}

// ancestorMemo says that, as of an epoch, no ancestor nearer than node fits.
type ancestorMemo struct {
	node  *node
	epoch uint32
	marks pathMarks
}

// arrivals tells which memos still hold. A span that comes to fit can only be an
// ancestor of spans that began after it, so it spoils only their memos.
type arrivals struct {
	epoch uint32
	// Each is the first to begin of all that arrived up to its epoch and after
	// the entry before it.
	earliest []arrival
}

type arrival struct {
	epoch uint32
	tick  uint64
}

func (a *arrivals) note(n *node) {
	const maxKept = 32
	a.epoch++
	kept := a.earliest
	for len(kept) > 0 && kept[len(kept)-1].tick >= n.Data.tick {
		kept = kept[:len(kept)-1]
	}
	if len(kept) == maxKept {
		kept[1].tick = kept[0].tick
		kept = slices.Delete(kept, 0, 1)
	}
	kept = append(kept, arrival{a.epoch, n.Data.tick})
	a.earliest = kept
}

func (a *arrivals) spoil(memo *ancestorMemo, of *node) bool {
	next := slices.IndexFunc(a.earliest, func(e arrival) bool { return e.epoch > memo.epoch })
	return memo.epoch == 0 || next >= 0 && a.earliest[next].tick < of.Data.tick || memo.node != nil && memo.node.Closed()
}

// nearestAbove returns the nearest ancestor of a kind, or nil, and the marks on
// the way. A long walk leaves memos, which keeps deep trees linear.
func (j *judge) nearestAbove(n *node, kind ancestorKind) (*node, pathMarks) {
	const shortWalk = 8
	type step struct {
		from  *node
		marks pathMarks
	}
	var (
		longWalk []step
		path     pathMarks
		arrivals = &j.calls.arrivals
	)
	for steps := 0; ; steps++ {
		next, marks := n.Above()
		if b := n.Data.book; b != nil && !arrivals.spoil(&b.nearest[kind], n) {
			next, marks = b.nearest[kind].node, b.nearest[kind].marks
		}
		found := next == nil || kind.fits(next)
		if !found {
			marks |= next.Data.marks()
		}
		path |= marks
		if steps >= shortWalk {
			longWalk = append(longWalk, step{n, marks})
		}
		if n = next; found {
			break
		}
	}
	if n != nil && longWalk != nil {
		n.Pin()
	}
	var marks pathMarks
	for i := len(longWalk) - 1; i >= 0; i-- {
		if marks |= longWalk[i].marks; i%shortWalk == 0 {
			j.bookOf(longWalk[i].from).nearest[kind] = ancestorMemo{n, arrivals.epoch, marks}
		}
	}
	return n, path
}

// maxWalk is more open spans than lie between two calls in any real trace.
const maxWalk = 128

// isBeneath reports whether the open node top is an ancestor of n, or may be one
// beyond a bounded walk.
func isBeneath(n, top *node) bool {
	for range maxWalk {
		if n == nil || n.Data.tick <= top.Data.tick {
			return n == top
		}
		n, _ = n.Above()
	}
	return true
}

// commonAncestor returns the nearest open ancestor of both nodes, or nil if
// there is none within a bounded walk.
func commonAncestor(a, b *node) *node {
	a, _ = a.Above()
	b, _ = b.Above()
	for range maxWalk {
		switch {
		case a == nil || b == nil:
			return nil
		case a == b:
			return a
		case a.Data.tick > b.Data.tick:
			a, _ = a.Above()
		default:
			b, _ = b.Above()
		}
	}
	return nil
}
