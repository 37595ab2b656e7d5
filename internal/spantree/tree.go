// Package spantree keeps the ancestry of one trace's spans. It knows no rule.
package spantree

import "slices"

// Node is a span's place in its trace.
type Node[T any] struct {
	Data   T
	ID     uint64
	Parent *Node[T]

	firstChild, nextSibling *Node[T]
	unclosedChildren        int32
	// openAt is its index among the open nodes, plus one. It is zero once it has ended.
	openAt int32
}

// Ended reports whether the span has ended.
func (n *Node[T]) Ended() bool { return n.openAt == 0 }

// Closed reports whether the span and all beneath it have ended.
func (n *Node[T]) Closed() bool { return n.Ended() && n.unclosedChildren == 0 }

// IsLeaf reports whether n has no children.
func (n *Node[T]) IsLeaf() bool { return n.firstChild == nil }

// Children yields the children, in no particular order.
func (n *Node[T]) Children(yield func(*Node[T]) bool) {
	for c := n.firstChild; c != nil && yield(c); {
		c = c.nextSibling
	}
}

// IsBeneath reports whether top is an ancestor of n.
func (n *Node[T]) IsBeneath(top *Node[T]) bool {
	if top.IsLeaf() {
		return false
	}
	for n = n.Parent; n != nil && n != top; {
		n = n.Parent
	}
	return n != nil
}

func (n *Node[T]) adopt(child *Node[T]) {
	if child.Parent, child.nextSibling = n, nil; n != nil {
		child.nextSibling, n.firstChild = n.firstChild, child
	}
}

// scanLimit is the size up to which a scan beats a map.
const scanLimit = 32

// Tree is the spans of one trace. The zero value is empty and ready.
type Tree[T any] struct {
	nodes []*Node[T] // parents first; past its length are nodes to use again
	spare int
	open  []*Node[T]
	byID  map[uint64]*Node[T]
}

// Nodes returns all nodes in the order in which they were added.
func (t *Tree[T]) Nodes() []*Node[T] { return t.nodes }

// Open returns the nodes that have not ended.
func (t *Tree[T]) Open() []*Node[T] { return t.open }

// Allocated returns how many nodes t keeps alive, spare ones included.
func (t *Tree[T]) Allocated() int { return len(t.nodes) + t.spare }

// Find returns the span with this id, or nil.
func (t *Tree[T]) Find(id uint64) *Node[T] {
	if len(t.nodes) > scanLimit {
		return t.byID[id]
	}
	for i := len(t.nodes) - 1; i >= 0; i-- {
		if t.nodes[i].ID == id {
			return t.nodes[i]
		}
	}
	return nil
}

// Add places an open span beneath parent, which may be nil.
func (t *Tree[T]) Add(id uint64, parent *Node[T]) *Node[T] {
	if t.spare > 0 {
		t.nodes, t.spare = t.nodes[:len(t.nodes)+1], t.spare-1
	} else {
		t.nodes = append(t.nodes, new(Node[T]))
	}
	n := t.nodes[len(t.nodes)-1]
	t.open = append(t.open, n)
	n.ID, n.openAt = id, int32(len(t.open))
	if len(t.nodes) == scanLimit+1 {
		t.index()
	} else if len(t.nodes) > scanLimit {
		t.byID[id] = n
	}
	parent.adopt(n)
	for p := parent; p != nil; p = p.Parent {
		wasClosed := p.Closed()
		if p.unclosedChildren++; !wasClosed {
			break
		}
	}
	return n
}

// Attach puts a node that has no parent beneath one that is open. It refuses to
// make a cycle. A tree that is built this way cannot be pruned.
func (n *Node[T]) Attach(parent *Node[T]) bool {
	if parent == n || parent.IsBeneath(n) {
		return false
	}
	parent.adopt(n)
	parent.unclosedChildren++
	return true
}

// End marks an open node as ended. That may close it, and then its ancestors.
func (t *Tree[T]) End(n *Node[T]) {
	last := t.open[len(t.open)-1]
	t.open[n.openAt-1], last.openAt = last, n.openAt
	t.open[len(t.open)-1], t.open, n.openAt = nil, t.open[:len(t.open)-1], 0
	for ; n.Closed() && n.Parent != nil; n = n.Parent {
		n.Parent.unclosedChildren--
	}
}

// Prune removes the ended nodes that forget accepts, and frees the spare ones. It
// asks about children before their parent. The children that stay get the parent
// of a node that goes.
func (t *Tree[T]) Prune(forget func(*Node[T]) bool) {
	for _, n := range t.nodes {
		n.firstChild, n.unclosedChildren = nil, 0
	}
	var kept []*Node[T]
	link := func(parent, child *Node[T]) {
		if parent.adopt(child); parent != nil && !child.Closed() {
			parent.unclosedChildren++
		}
	}
	for _, n := range slices.Backward(t.nodes) {
		if !n.Ended() || !forget(n) {
			kept = append(kept, n)
			link(n.Parent, n)
			continue
		}
		for child := n.firstChild; child != nil; child = n.firstChild {
			n.firstChild = child.nextSibling
			link(n.Parent, child)
		}
		n.Parent = nil
	}
	slices.Reverse(kept)
	t.nodes, t.spare, t.open, t.byID = kept, 0, slices.Clone(t.open), nil
	if len(kept) > scanLimit {
		t.index()
	}
}

// Reset empties t, and keeps its nodes for another trace.
func (t *Tree[T]) Reset() {
	for _, n := range t.nodes {
		*n = Node[T]{}
	}
	clear(t.byID)
	t.nodes, t.spare, t.open = t.nodes[:0], t.Allocated(), t.open[:0]
}

func (t *Tree[T]) index() {
	if t.byID == nil {
		t.byID = make(map[uint64]*Node[T], len(t.nodes))
	}
	for _, n := range t.nodes {
		t.byID[n.ID] = n
	}
}
