// Package smallmap is a map for collections that are nearly always tiny, as the
// spans and tool ids of one trace are. It scans a slice until it outgrows it.
package smallmap

const maxScanned = 24

type entry[K comparable, V any] struct {
	key   K
	value V
}

// Map maps keys to values. The zero value is empty and ready.
type Map[K comparable, V any] struct {
	few  []entry[K, V]
	many map[K]V
}

// Len returns the number of keys.
func (m *Map[K, V]) Len() int { return len(m.few) + len(m.many) }

// Get returns the value of key, or the zero value.
func (m *Map[K, V]) Get(key K) (value V) {
	if m.many != nil {
		return m.many[key]
	}
	if i := m.find(key); i >= 0 {
		value = m.few[i].value
	}
	return value
}

// Set stores the value of key.
func (m *Map[K, V]) Set(key K, value V) {
	if i := m.find(key); i >= 0 {
		m.few[i].value = value
	} else {
		m.Put(key, value)
	}
}

// Put is Set for a key that is most likely new. It skips the scan, and so may
// hide an older value that Delete would uncover.
func (m *Map[K, V]) Put(key K, value V) {
	if m.many == nil && len(m.few) < maxScanned {
		m.few = append(m.few, entry[K, V]{key, value})
		return
	}
	if m.many == nil {
		m.many = make(map[K]V, 2*maxScanned)
		for _, e := range m.few {
			m.many[e.key] = e.value
		}
		m.few = nil
	}
	m.many[key] = value
}

// Delete removes key.
func (m *Map[K, V]) Delete(key K) {
	if m.many != nil {
		delete(m.many, key)
	} else if i := m.find(key); i >= 0 {
		last := len(m.few) - 1
		m.few[i], m.few[last] = m.few[last], entry[K, V]{}
		m.few = m.few[:last]
	}
}

// Clear empties m, and keeps only a small buffer for reuse.
func (m *Map[K, V]) Clear() {
	clear(m.few)
	m.few, m.many = m.few[:0], nil
}

// find scans from the newest key, which is the likeliest to be wanted.
func (m *Map[K, V]) find(key K) int {
	for i := len(m.few) - 1; i >= 0; i-- {
		if m.few[i].key == key {
			return i
		}
	}
	return -1
}
