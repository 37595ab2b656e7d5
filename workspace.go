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

// emptied returns an empty slice that reuses s only if s is small.
func emptied[S ~[]T, T any](s S) S {
	const maxReused = 16
	if cap(s) > maxReused {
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
