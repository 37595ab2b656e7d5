package genaiguard

// workspace is what the judges of many traces share. One goroutine uses it at a time.
type workspace struct {
	*config
	firstReady, lastReady *record
}

// takeReady returns the records that have their whole verdict, linked by nextReady.
func (w *workspace) takeReady() *record {
	first := w.firstReady
	w.firstReady, w.lastReady = nil, nil
	return first
}

// smallBuffer is the most items that the buffers of a live trace keep room for.
// Any trace may be one of very many that leak.
const smallBuffer = 16

// emptied returns an empty slice that reuses s only if s is small.
func emptied[S ~[]T, T any](s S) S { return emptiedUpTo(s, smallBuffer) }

func emptiedUpTo[S ~[]T, T any](s S, maxKept int) S {
	if cap(s) > maxKept {
		return nil
	}
	clear(s)
	return s[:0]
}

func (w *workspace) readyIfDone(r *record) {
	if r.isWaiting() {
		return
	}
	if w.lastReady == nil {
		w.firstReady = r
	} else {
		w.lastReady.nextReady = r
	}
	w.lastReady = r
}
