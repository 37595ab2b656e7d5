// Package spantree tracks the ancestry of one trace's spans in memory that
// follows the open ones. It knows nothing of what the spans mean.
//
// A node is open from Add until Close. A closed node stays findable for a
// while, since a child may still begin beneath it, but ancestry skips it and
// keeps only its Marks.
package spantree

// Marks are the owner's bits. A path between two nodes has the marks of every
// closed node on it.
type Marks uint8

// Node is one span, with the owner's Data.
type Node[T any] struct {
	ID uint64

	up         *Node[T] // an ancestor, with only closed nodes between
	next       *Node[T] // in the queue of closed nodes, or among the spares
	chained    *Node[T] // in the index
	pending    int32
	pointers   uint32 // pins, and nodes whose up is this one; with any it is not reused
	via, marks Marks
	closed     bool

	Data T
}

// Closed reports whether n has been closed.
func (n *Node[T]) Closed() bool { return n.closed }

// Pin keeps n usable after it is forgotten, until the tree is cleared.
func (n *Node[T]) Pin() { n.pointers++ }

// Pending returns how many open nodes have n as their nearest open ancestor.
func (n *Node[T]) Pending() int { return int(n.pending) }

// Above returns n's nearest open ancestor, or nil, and the marks on the way.
func (n *Node[T]) Above() (*Node[T], Marks) {
	if n.up != nil && n.up.closed {
		n.shorten()
	}
	return n.up, n.via
}

// shorten skips closed ancestors. It halves their own paths too, so that many
// nodes beneath one long closed chain do not each walk all of it.
func (n *Node[T]) shorten() {
	for n.up != nil && n.up.closed {
		if p := n.up; p.up != nil && p.up.closed {
			p.skip()
		}
		n.skip()
	}
}

func (n *Node[T]) skip() {
	n.via |= n.up.via | n.up.marks
	n.pointUp(n.up.up)
}

func (n *Node[T]) pointUp(to *Node[T]) {
	if n.up != nil {
		n.up.pointers--
	}
	if n.up = to; to != nil {
		to.pointers++
	}
}

// Tree is the known spans of one trace. The zero value is empty and ready.
type Tree[T any] struct {
	index                index[T]
	oldest, newest       *Node[T] // closed nodes
	spare                *Node[T]
	open, closed, spares int32
}

// Open returns the number of open nodes.
func (t *Tree[T]) Open() int { return int(t.open) }

// Closed returns the number of closed nodes that can still be found.
func (t *Tree[T]) Closed() int { return int(t.closed) }

// Find returns the node with this id, or nil.
func (t *Tree[T]) Find(id uint64) *Node[T] { return t.index.find(id) }

// Add opens a node beneath parent, which may be closed or nil. Via marks the
// way between the two.
func (t *Tree[T]) Add(id uint64, parent *Node[T], via Marks) *Node[T] {
	n := t.newNode()
	n.ID, n.via = id, via
	if parent != nil {
		n.up = parent
		parent.pointers++
		if above, _ := n.Above(); above != nil {
			above.pending++
		}
	}
	t.index.add(n)
	if t.open++; t.index.isCrowded(t.open + t.closed) {
		t.index.resize(t.open + t.closed)
	}
	return n
}

// Close closes n. Its open descendants now count as pending on its nearest open
// ancestor.
func (t *Tree[T]) Close(n *Node[T], marks Marks) {
	if above, _ := n.Above(); above != nil {
		above.pending += n.pending - 1
	}
	n.closed, n.marks, n.pending = true, marks, 0
	if t.newest == nil {
		t.oldest = n
	} else {
		t.newest.next = n
	}
	t.newest = n
	t.open--
	t.closed++
}

// ForgetOldest drops the node that closed first, and returns its nearest open
// ancestor, or nil.
func (t *Tree[T]) ForgetOldest() *Node[T] {
	n := t.oldest
	if t.oldest, n.next = n.next, nil; t.oldest == nil {
		t.newest = nil
	}
	t.closed--
	t.index.remove(n)
	above, _ := n.Above()
	const enoughSpares = 32
	if n.pointers == 0 {
		if n.pointUp(nil); t.spares < enoughSpares {
			t.addSpares(n, n, 1)
		}
	}
	return above
}

// Clear empties t, and keeps at most maxKept nodes for reuse. No pointer to any of
// its nodes may be used afterwards.
func (t *Tree[T]) Clear(maxKept int) {
	// A spare must not keep an open node's data alive.
	if t.open == 0 && t.closed > 0 && int(t.spares+t.closed) <= maxKept {
		t.addSpares(t.oldest, t.newest, t.closed)
	}
	t.index = index[T]{}
	t.oldest, t.newest, t.open, t.closed = nil, nil, 0, 0
}

// Shrink frees what t keeps for nodes that it no longer has.
func (t *Tree[T]) Shrink() {
	t.spare, t.spares = nil, 0
	if t.index.isSparse(t.open + t.closed) {
		t.index.resize(t.open + t.closed)
	}
}

func (t *Tree[T]) newNode() *Node[T] {
	n := t.spare
	if n == nil {
		return new(Node[T])
	}
	t.spare = n.next
	t.spares--
	*n = Node[T]{}
	return n
}

func (t *Tree[T]) addSpares(first, last *Node[T], count int32) {
	last.next, t.spare = t.spare, first
	t.spares += count
}
