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
	// only reads. It has the top of the name's hash, the role that the name tells,
	// and how often that was right.
	slots [2048]atomic.Uint64
}

const (
	trustedCount = 100
	distrusted   = 0xff
	countMask    = 0xff
	roleShift    = 8
	ownerMask    = 1<<64 - 1<<16
)

func (h *roleHints) slotOf(name string) (slot *atomic.Uint64, owner uint64) {
	hash := maphash.String(h.seed, name)
	return &h.slots[hash%uint64(len(h.slots))], hash & ownerMask
}

func isTrusted(state, owner uint64) bool { return state&(ownerMask|countMask) == owner|trustedCount }

func (h *roleHints) guess(span sdktrace.ReadWriteSpan) spanfacts.Role {
	name := span.Name()
	slot, owner := h.slotOf(name)
	state := slot.Load()
	if isTrusted(state, owner) {
		return spanfacts.Role(state >> roleShift)
	}
	byName := spanfacts.RoleByName(name)
	role := spanfacts.RoleSoFar(span.Attributes(), byName)
	switch count := state & countMask; {
	case state != 0 && state&ownerMask != owner, count == distrusted:
	case role == byName:
		slot.CompareAndSwap(state, owner|uint64(role)<<roleShift|(count+1))
	default:
		slot.Store(owner | distrusted)
	}
	return role
}

// noteMiss is told of a span that ended with a role that was not guessed.
func (h *roleHints) noteMiss(name string) {
	if slot, owner := h.slotOf(name); isTrusted(slot.Load(), owner) {
		slot.Store(owner | distrusted)
	}
}
