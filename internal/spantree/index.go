package spantree

import (
	"math/bits"
	"math/rand/v2"
)

// index finds nodes by id. Its chains run through the nodes themselves, so unlike
// a map it allocates nothing for a usual trace and touches one cache line.
type index[T any] struct {
	few  [8]*Node[T]
	many []*Node[T] // replaces few once that is crowded
}

// multiplier spreads ids that are not random, and differs in each process so that
// no file can aim at one chain.
var multiplier = rand.Uint64() | 1

func (x *index[T]) chainOf(id uint64) **Node[T] {
	hash := id * multiplier
	if x.many == nil {
		return &x.few[hash>>61]
	}
	i, _ := bits.Mul64(hash, uint64(len(x.many)))
	return &x.many[i]
}

// find returns the newest node with this id, or nil.
func (x *index[T]) find(id uint64) *Node[T] {
	n := *x.chainOf(id)
	for n != nil && n.ID != id {
		n = n.chained
	}
	return n
}

func (x *index[T]) add(n *Node[T]) {
	chain := x.chainOf(n.ID)
	n.chained, *chain = *chain, n
}

func (x *index[T]) remove(n *Node[T]) {
	link := x.chainOf(n.ID)
	for *link != n {
		link = &(*link).chained
	}
	*link, n.chained = n.chained, nil
}

func (x *index[T]) isCrowded(nodes int32) bool {
	return int(nodes) > 2*len(x.few) && 2*int(nodes) > len(x.many)
}

func (x *index[T]) isSparse(nodes int32) bool { return len(x.many) > 12*int(nodes) }

func (x *index[T]) resize(nodes int32) {
	old := *x
	if *x = (index[T]{}); x.isCrowded(nodes) {
		x.many = make([]*Node[T], 6*nodes)
	}
	for _, chains := range [][]*Node[T]{old.few[:], old.many} {
		for _, n := range chains {
			var oldestFirst *Node[T]
			for n != nil {
				n, n.chained, oldestFirst = n.chained, oldestFirst, n
			}
			for n = oldestFirst; n != nil; n = oldestFirst {
				oldestFirst = n.chained
				x.add(n)
			}
		}
	}
}
