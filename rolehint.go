package genaiguard

import (
	"hash/maphash"
	"sync/atomic"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/genaiguard/genaiguard/internal/spanfacts"
)

// roleHints guesses the role of a span that has just begun.
//
// Reading a live span's attributes makes the SDK go over them twice, which costs
// more than the rest of the guard. So it learns the names that always tell the
// role, or that there is none, and stops looking at those. A miss only makes a
// span one whose attributes come late, which the judge allows for, and the name
// is never trusted again.
type roleHints struct {
	seed maphash.Seed
	// A slot belongs for good to the first name that takes it, so steady traffic
	// only reads. It has the top of the name's hash, and how often the name was right.
	slots [2048]atomic.Uint64
}

const (
	trustedCount = 100
	distrusted   = 0xff
	countMask    = 0xff
)

func (h *roleHints) slotOf(name string) (slot *atomic.Uint64, owner uint64) {
	hash := maphash.String(h.seed, name)
	return &h.slots[hash%uint64(len(h.slots))], hash &^ countMask
}

func (h *roleHints) guess(span sdktrace.ReadWriteSpan) spanfacts.Role {
	name := span.Name()
	byName := spanfacts.RoleByName(name)
	slot, owner := h.slotOf(name)
	state := slot.Load()
	if state == owner|trustedCount {
		return byName
	}
	role := spanfacts.RoleSoFar(span.Attributes(), byName)
	switch count := state & countMask; {
	case state != 0 && state-count != owner, count == distrusted:
	case role == byName:
		slot.CompareAndSwap(state, owner|(count+1))
	default:
		slot.Store(owner | distrusted)
	}
	return role
}

// noteMiss is told of a span that ended with a role that was not guessed.
func (h *roleHints) noteMiss(name string) {
	if slot, owner := h.slotOf(name); slot.Load() == owner|trustedCount {
		slot.Store(owner | distrusted)
	}
}
