// Package smallmap is a map for collections that are nearly always tiny, as the
// tool ids of one trace are. It scans a slice until it outgrows it.
package smallmap

const maxScanned = 16

type entry[K comparable, V any] struct {
	key   K
	value V
}

// Map maps keys to values. The zero value is empty and ready.
type Map[K comparable, V any] struct {
	entries []entry[K, V]
	places  map[K]int32 // nil while entries is scanned
}

// Len returns the number of keys.
func (m *Map[K, V]) Len() int { return len(m.entries) }

// Get returns the value of key, or the zero value.
func (m *Map[K, V]) Get(key K) (value V) {
	if i := m.find(key); i >= 0 {
		value = m.entries[i].value
	}
	return value
}

// At returns where the value of key is, until the next call. It adds a key that
// is missing.
func (m *Map[K, V]) At(key K) *V {
	i := m.find(key)
	if i < 0 {
		i = len(m.entries)
		m.entries = append(m.entries, entry[K, V]{key: key})
		m.index(i)
	}
	return &m.entries[i].value
}

func (m *Map[K, V]) index(from int) {
	if len(m.entries) <= maxScanned {
		return
	}
	if m.places == nil {
		m.places, from = make(map[K]int32, 4*maxScanned), 0
	}
	for i := from; i < len(m.entries); i++ {
		m.places[m.entries[i].key] = int32(i)
	}
}

// Clear empties m, and keeps only a small buffer for reuse.
func (m *Map[K, V]) Clear() {
	if m.places != nil {
		*m = Map[K, V]{}
	}
	clear(m.entries)
	m.entries = m.entries[:0]
}

// find scans from the newest key, which is the likeliest to be wanted.
func (m *Map[K, V]) find(key K) int {
	if m.places != nil {
		if i, found := m.places[key]; found {
			return int(i)
		}
		return -1
	}
	for i := len(m.entries) - 1; i >= 0; i-- {
		if m.entries[i].key == key {
			return i
		}
	}
	return -1
}
