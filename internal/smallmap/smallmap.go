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
	places  map[K]int32 // empty while entries is scanned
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
		m.index()
	}
	return &m.entries[i].value
}

func (m *Map[K, V]) index() {
	if len(m.entries) <= maxScanned {
		return
	}
	if m.places == nil {
		m.places = make(map[K]int32, 4*maxScanned)
	}
	for i := len(m.places); i < len(m.entries); i++ {
		m.places[m.entries[i].key] = int32(i)
	}
}

// Clear empties m, and keeps its memory if that is for no more than maxKept keys.
func (m *Map[K, V]) Clear(maxKept int) {
	if cap(m.entries) > maxKept {
		*m = Map[K, V]{}
	}
	if len(m.places) > 0 {
		clear(m.places)
	}
	clear(m.entries)
	m.entries = m.entries[:0]
}

// find scans from the newest key, which is the likeliest to be wanted.
func (m *Map[K, V]) find(key K) int {
	if len(m.entries) > maxScanned {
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
