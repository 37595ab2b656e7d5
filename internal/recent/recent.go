// Package recent is a table that keeps only its latest entries. A key may have
// several values.
package recent

import (
	"iter"
	"time"
)

// Table is bounded by size and by age. It is not safe for concurrent use.
type Table[V any] struct {
	// MaxSize and MaxAge are its bounds. Zero means none.
	MaxSize int
	MaxAge  time.Duration

	ring   []entry[V]
	added  int            // entries ever added; each is known by its number, from 1
	newest map[uint64]int // by key
}

type entry[V any] struct {
	value    V
	key      uint64
	previous int // with the same key
	at       time.Duration
}

func (t *Table[V]) entry(number int) *entry[V] { return &t.ring[(number-1)%len(t.ring)] }

// Add stores a value, in place of the oldest if the table is full. Now is the
// time on any steady clock.
func (t *Table[V]) Add(key uint64, now time.Duration, value *V) {
	if t.newest == nil {
		t.newest = map[uint64]int{}
	}
	if t.added++; t.MaxSize == 0 || len(t.ring) < t.MaxSize {
		t.ring = append(t.ring, entry[V]{})
	} else if oldest := t.entry(t.added); t.newest[oldest.key] == t.added-len(t.ring) {
		delete(t.newest, oldest.key)
	}
	e := t.entry(t.added)
	e.value, e.key, e.previous, e.at = *value, key, t.newest[key], now
	t.newest[key] = t.added
}

// Lookup yields the values of a key, newest first. They are valid until the next Add.
func (t *Table[V]) Lookup(key uint64, now time.Duration) iter.Seq[*V] {
	return func(yield func(*V) bool) {
		for number := t.newest[key]; number > t.added-len(t.ring); {
			e := t.entry(number)
			if t.MaxAge > 0 && now-e.at > t.MaxAge || !yield(&e.value) {
				return
			}
			number = e.previous
		}
	}
}
