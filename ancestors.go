package genaiguard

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
		epoch    = j.calls.epoch
	)
	for steps := 0; ; steps++ {
		next, marks := n.Above()
		if b := n.Data.book; b != nil && b.nearest[kind].epoch == epoch {
			if memo := b.nearest[kind]; memo.node == nil || !memo.node.Closed() {
				next, marks = memo.node, memo.marks
			}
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
	var marks pathMarks
	for i := len(longWalk) - 1; i >= 0; i-- {
		if marks |= longWalk[i].marks; i%shortWalk == 0 {
			j.bookOf(longWalk[i].from).nearest[kind] = ancestorMemo{n, epoch, marks}
		}
	}
	return n, path
}

// isBeneath reports whether the open node top is an ancestor of n.
func isBeneath(n, top *node) bool {
	for n != nil && n.Data.tick > top.Data.tick {
		n, _ = n.Above()
	}
	return n == top
}

// commonAncestor returns the nearest open ancestor of both nodes, or nil if
// there is none within a bounded walk.
func commonAncestor(a, b *node) *node {
	const maxSteps = 256
	a, _ = a.Above()
	b, _ = b.Above()
	for range maxSteps {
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
