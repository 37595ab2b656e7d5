// Package recent is a table that keeps only its latest entries. A key may have
// several values.
package recent

import (
	"iter"
	"time"
)

// Table is bounded by size and by age. It is not safe for concurrent use.
//
// The entries are in a ring, and each bucket is a chain through it from the newest.
// So an entry that is overwritten needs no removal: its chain just ends there.
type Table[V any] struct {
	// MaxSize and MaxAge are its bounds. Zero means none. MaxSize is a power of two.
	MaxSize int
	MaxAge  time.Duration

	ring    []entry[V]
	added   int   // entries ever added; each is known by its number, from 1
	buckets []int // as many as the ring has room for
}

type entry[V any] struct {
	value    V
	key      uint64
	previous int // in the same bucket
	at       time.Duration
}

func (t *Table[V]) entry(number int) *entry[V] { return &t.ring[(number-1)&(len(t.ring)-1)] }

func (t *Table[V]) bucket(key uint64) *int {
	const golden = 0x9e3779b97f4a7c15
	return &t.buckets[int(key*golden>>32)&(len(t.buckets)-1)]
}

// Add returns the place for a new value, which is that of the oldest if the table is
// full. Now is the time on any steady clock.
func (t *Table[V]) Add(key uint64, now time.Duration) *V {
	if t.added == len(t.ring) && (t.MaxSize == 0 || t.added < t.MaxSize) {
		t.grow()
	}
	t.added++
	e, newest := t.entry(t.added), t.bucket(key)
	e.key, e.at, e.previous, *newest = key, now, *newest, t.added
	return &e.value
}

func (t *Table[V]) grow() {
	ring := make([]entry[V], max(2*len(t.ring), 4))
	t.ring, t.buckets = ring[:copy(ring, t.ring)], make([]int, len(ring))
	for i := range t.ring {
		newest := t.bucket(t.ring[i].key)
		t.ring[i].previous, *newest = *newest, i+1
	}
	t.ring = ring
}

// Lookup yields the values of a key, newest first. They are valid until the next Add.
func (t *Table[V]) Lookup(key uint64, now time.Duration) iter.Seq[*V] {
	return func(yield func(*V) bool) {
		if t.added == 0 {
			return
		}
		for number := *t.bucket(key); number > max(t.added-len(t.ring), 0); {
			e := t.entry(number)
			if t.MaxAge > 0 && now-e.at > t.MaxAge || e.key == key && !yield(&e.value) {
				return
			}
			number = e.previous
		}
	}
}
