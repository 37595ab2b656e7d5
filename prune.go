package genaiguard

import (
	"math"
	"slices"

	"github.com/genaiguard/genaiguard/internal/spanfacts"
)

// prune forgets the spans that have left, except for the newest few. Each leaves
// its sums with its parent. It returns the latest end of any that a late span would
// have had to make up for.
func (t *traceTree) prune(newest int) (creditUntil instant) {
	t.Prune(func(n *node) bool {
		s := n.Data.span
		if newest--; newest >= 0 || s != nil && !s.left || n.Data.missing && !n.IsLeaf() {
			return false
		}
		if s != nil {
			t.noteForgotten(n)
			if !n.Closed() && (s.deferred || !s.standsFor.IsZero()) && creditUntil.before(s.end) {
				creditUntil = s.end
			}
		}
		for child := range n.Children {
			child.Data.via = path(0).to(n).through(n) | child.Data.via
		}
		if n.Parent != nil && (s != nil || n.Data.past != nil || n.Data.missing) {
			addToPast(n)
		}
		n.Data = place{}
		return true
	})
	if !t.hasGenAI {
		t.lists = nil
		return creditUntil
	}
	isPruned := func(n *node) bool { return n.Data.span == nil }
	t.silent, t.strays = kept(t.silent, isPruned), kept(t.strays, isPruned)
	t.replies = kept(t.replies, func(r listedReply) bool { return isPruned(r.node) })
	calls, tools := kept(t.calls, isPruned), []*node(nil)
	for _, n := range t.Nodes() {
		if s := n.Data.span; s != nil && s.hasToolID() {
			tools = append(tools, n)
		}
	}
	t.calls, t.ids, t.keepers = nil, nil, nil
	for _, n := range slices.Concat(calls, tools) {
		t.noteForTools(n)
	}
	return creditUntil
}

// kept returns a list without its pruned items, and without room for them.
func kept[T *node | listedReply](list []T, isPruned func(T) bool) []T {
	return append([]T(nil), slices.DeleteFunc(list, isPruned)...)
}

// noteForgotten records what later spans can no longer be sure of without n.
func (t *traceTree) noteForgotten(n *node) {
	s := n.Data.span
	t.idsIncomplete = t.idsIncomplete || s.Role == spanfacts.Model || s.Role == spanfacts.Agent && !n.IsLeaf()
	if s.reply != nil && t.forgottenUntil.before(s.end) {
		t.forgottenUntil = s.end
	}
	if s.silent {
		explained, _ := t.isExplained(n)
		s.unreported = !explained
	}
}

func addToPast(n *node) {
	parent := &n.Parent.Data
	if parent.past == nil {
		parent.past = &past{firstStart: instant{nanos: math.MaxInt64}}
	}
	p := parent.past
	p.sums = withPruned(&p.sums, n)
	p.addNode(n, n.Data.sampled)
	if s := n.Data.span; s != nil && s.start.before(p.firstStart) {
		p.firstStart = s.start
	}
	if own := n.Data.past; own != nil && own.firstStart.before(p.firstStart) {
		p.firstStart = own.firstStart
	}
}
