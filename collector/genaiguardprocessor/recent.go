package genaiguardprocessor

// recent is a map of bounded size. It holds two generations, and drops the older
// when the newer is full, so an entry costs no more than its key and value.
type recent[V int64 | [8]byte] struct {
	generationSize int
	newer, older   map[uint64]V
}

// newRecent returns a map that keeps at least the last limit/2 entries.
func newRecent[V int64 | [8]byte](limit int) recent[V] {
	return recent[V]{generationSize: max(limit/2, 1), newer: map[uint64]V{}}
}

// put returns the entries that it dropped to make room.
func (r *recent[V]) put(key uint64, value V) (dropped map[uint64]V) {
	if len(r.newer) >= r.generationSize {
		dropped, r.older, r.newer = r.older, r.newer, map[uint64]V{}
	}
	r.newer[key] = value
	return dropped
}

// take removes the entry for key and returns it.
func (r *recent[V]) take(key uint64) (value V, found bool) {
	for _, generation := range [...]map[uint64]V{r.newer, r.older} {
		if value, found = generation[key]; found {
			delete(generation, key)
			break
		}
	}
	return value, found
}

func (r *recent[V]) len() int { return len(r.newer) + len(r.older) }
