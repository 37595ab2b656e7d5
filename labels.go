package genaiguard

import (
	"hash/maphash"
	"sync/atomic"

	"github.com/genaiguard/genaiguard/internal/spanfacts"
)

// label is the text that many spans have in common.
type label struct{ name, scope, model, subject string }

// labels lets the entries of all traces share their labels, which is a third of
// their memory. Unlike package unique it forgets on a collision, and so costs next
// to nothing when every span has a name of its own.
type labels struct {
	seed  maphash.Seed
	slots [1024]atomic.Pointer[label]
}

// share returns a span's label, and points f, which may be nil, at its text.
func (l *labels) share(name, scope string, f *spanfacts.Facts) *label {
	want := label{name: name, scope: scope}
	if f != nil {
		want.model, want.subject = f.Model, f.Subject
	}
	slot := &l.slots[(maphash.String(l.seed, name)+uint64(len(scope)+len(want.model)+len(want.subject)))%uint64(len(l.slots))]
	shared := slot.Load()
	if shared == nil || *shared != want {
		shared = new(label)
		*shared = want
		slot.Store(shared)
	}
	if f != nil {
		f.Model, f.Subject = shared.model, shared.subject
	}
	return shared
}
