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
// more than the rest of the guard. So it learns the names that always have one
// role, and stops looking at those. A miss only makes a span one whose attributes
// come late, which the judge allows for, and the name is never trusted again.
type roleHints struct {
	seed maphash.Seed
	// A slot has the top of a name's hash, its role, and how often that was right.
	// Once the name is trusted or distrusted it stays, so steady traffic only reads.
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
	// A model call mistaken for a tool or an agent would not be waited for, so those
	// roles are learned only where the name says so too.
	learnable := role == byName || role == spanfacts.Model
	switch count := state & countMask; {
	case count > 0 && state&ownerMask != owner:
		if count < trustedCount { // names that come once must not fill the table
			slot.CompareAndSwap(state, state-1)
		}
	case count == distrusted:
	case learnable && (count == 0 || role == spanfacts.Role(state>>roleShift)):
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
