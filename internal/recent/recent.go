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
// So an entry that is overwritten needs no removal: its chain just ends there. A
// bucket also has a bit for each key in its chain, so most misses never read the ring.
type Table[V any] struct {
	// MaxSize and MaxAge are its bounds. Zero means none. MaxSize is a power of two,
	// and at least pageSize.
	MaxSize int
	MaxAge  time.Duration

	ring    []*[pageSize]entry[V] // in pages, so that it grows without a copy
	added   int                   // entries ever added; each is known by its number, from 1
	buckets []bucket              // as many as the ring may have entries
}

type entry[V any] struct {
	value    V
	key      uint64
	previous int // in the same bucket
	at       time.Duration
}

const pageSize = 64

func (t *Table[V]) entry(number int) *entry[V] {
	i := uint(number-1) & uint(len(t.buckets)-1)
	return &t.ring[i/pageSize][i%pageSize]
}

// bucket is the number of its newest entry, above keyBits bits for its keys.
type bucket uint64

const keyBits = 16

func (b bucket) newest() int { return int(b >> keyBits) }

func (t *Table[V]) bucketOf(key uint64) (b *bucket, keyBit bucket) {
	const golden = 0x9e3779b97f4a7c15
	mixed := key * golden
	return &t.buckets[int(mixed>>28)&(len(t.buckets)-1)], 1 << (mixed >> 60)
}

func (t *Table[V]) isKept(number int) bool { return number > max(t.added-len(t.buckets), 0) }

// Add returns the place for a new value, which is that of the oldest if the table is
// full. Now is the time on any steady clock.
func (t *Table[V]) Add(key uint64, now time.Duration) *V {
	if t.added == len(t.ring)*pageSize && (t.MaxSize == 0 || t.added < t.MaxSize) {
		t.grow()
	}
	t.added++
	e := t.entry(t.added)
	e.key, e.at = key, now
	t.link(t.added)
	return &e.value
}

func (t *Table[V]) link(number int) {
	e := t.entry(number)
	b, keys := t.bucketOf(e.key)
	if e.previous = b.newest(); t.isKept(e.previous) {
		keys |= *b & (1<<keyBits - 1)
	}
	*b = bucket(number)<<keyBits | keys
}

func (t *Table[V]) grow() {
	if t.ring = append(t.ring, new([pageSize]entry[V])); t.added < len(t.buckets) {
		return
	}
	t.buckets = make([]bucket, max(2*t.added, pageSize))
	for i := range t.added {
		t.link(i + 1)
	}
}

// Lookup yields the values of a key, newest first. They are valid until the next Add.
func (t *Table[V]) Lookup(key uint64, now time.Duration) iter.Seq[*V] {
	return func(yield func(*V) bool) {
		if t.added == 0 {
			return
		}
		b, keyBit := t.bucketOf(key)
		for number := b.newest(); *b&keyBit != 0 && t.isKept(number); {
			e := t.entry(number)
			if t.MaxAge > 0 && now-e.at > t.MaxAge || e.key == key && !yield(&e.value) {
				return
			}
			number = e.previous
		}
	}
}
