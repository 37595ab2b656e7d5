package genaiguard

import (
	"hash/maphash"
	"sync/atomic"
)

// label is the text that many spans have in common.
type label struct{ name, scope, model, subject string }

// labels lets the entries of all traces share their labels.
// Unlike package unique it forgets on a collision, and so costs next
// to nothing when every span has a name of its own.
type labels struct {
	seed  maphash.Seed
	slots [1024]atomic.Pointer[label]
}

func (l *labels) share(want label) *label {
	hash := maphash.String(l.seed, want.name) + uint64(len(want.scope)+len(want.model)+len(want.subject))
	slot := &l.slots[hash%uint64(len(l.slots))]
	shared := slot.Load()
	if shared == nil || *shared != want {
		shared = new(label)
		*shared = want
		slot.Store(shared)
	}
	return shared
}
