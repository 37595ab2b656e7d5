package spantree

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// modelNode is a span that is never reused, shortened or forgotten.
type modelNode struct {
	id     uint64
	parent *modelNode
	marks  Marks
	closed bool
}

type view struct {
	Above uint64
	Marks Marks
}

func (m *modelNode) view() (v view) {
	for p := m.parent; p != nil; p = p.parent {
		if !p.closed {
			v.Above = p.id
			break
		}
		v.Marks |= p.marks
	}
	return v
}

func TestReusedNodesKeepTheirAncestry(t *testing.T) {
	var tree Tree[struct{}]
	for seed := range uint64(50) {
		random, keptClosed := rand.New(rand.NewPCG(seed, 0)), int(seed)
		var open, closed []*modelNode
		for id := range 20 * seed {
			if len(open) == 0 || random.IntN(2) == 0 {
				m := &modelNode{id: id + 1}
				var parent *Node[struct{}]
				if known := slices.Concat(open, closed); len(known) > 0 {
					m.parent = known[random.IntN(len(known))]
					parent = tree.Find(m.parent.id)
				}
				tree.Add(m.id, parent, 0)
				open = append(open, m)
			} else {
				i := random.IntN(len(open))
				m := open[i]
				m.closed, m.marks = true, 1<<random.IntN(8)
				tree.Close(tree.Find(m.id), m.marks)
				open, closed = slices.Delete(open, i, i+1), append(closed, m)
			}
			if len(closed) > keptClosed {
				if tree.ForgetOldest(); tree.Find(closed[0].id) != nil {
					t.Fatalf("seed %d: a forgotten node is found", seed)
				}
				closed = closed[1:]
			}
			if id%50 == 0 {
				tree.Shrink()
			}
			if known := slices.Concat(open, closed); len(known) > 0 {
				m := known[random.IntN(len(known))] // only one, since looking shortens paths
				above, marks := tree.Find(m.id).Above()
				got := view{Marks: marks}
				if above != nil {
					got.Above = above.ID
				}
				if diff := cmp.Diff(m.view(), got); diff != "" {
					t.Fatalf("seed %d, node %d (-want +got):\n%s", seed, m.id, diff)
				}
			}
		}
		tree.Clear(32)
	}
}

func TestTheNewestNodeWithAnIDIsFound(t *testing.T) {
	var tree Tree[int]
	for i := range 100 {
		if tree.Add(7, nil, 0).Data = i; tree.Find(7).Data != i {
			t.Fatalf("it finds node %d after adding node %d", tree.Find(7).Data, i)
		}
	}
}
