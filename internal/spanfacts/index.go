package spanfacts

import (
	"encoding/binary"
	"math/bits"
)

// index is a map that does not change. It hashes only a key's length and its end,
// and so finds an attribute's key several times faster than a map does.
type index[V []binding | Role] struct {
	slots []slot[V] // a power of two, and mostly empty
}

type slot[V []binding | Role] struct {
	key   string
	value V
}

func newIndex[V []binding | Role](entries map[string]V) *index[V] {
	size := bits.Len(uint(4 * len(entries)))
	x := &index[V]{make([]slot[V], 1<<size)}
	for key, value := range entries {
		*x.slotOf(key) = slot[V]{key, value}
	}
	return x
}

// slotOf returns the slot that has key, or else an empty one.
func (x *index[V]) slotOf(key string) *slot[V] {
	hash := uint64(len(key))
	if len(key) >= 8 {
		hash += binary.LittleEndian.Uint64([]byte(key[len(key)-8:])) + uint64(key[len(key)/2])<<8
	}
	slots := x.slots
	for i := int(hash * 0x9e3779b97f4a7c15 >> 48); ; i++ {
		if s := &slots[i&(len(slots)-1)]; s.key == "" || s.key == key {
			return s
		}
	}
}
