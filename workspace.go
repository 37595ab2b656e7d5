package genaiguard

import "github.com/genaiguard/genaiguard/internal/spantree"

// workspace is what the judges of many traces share. One goroutine uses it at a time.
type workspace struct {
	*config
	nodes spantree.Pool[branch]
	books []*book

	firstReady, lastReady *record
	unparsedBytes         int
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

func (w *workspace) bookOf(n *node) *book {
	if n.Data.book == nil {
		if last := len(w.books) - 1; last >= 0 {
			n.Data.book, w.books = w.books[last], w.books[:last]
		} else {
			n.Data.book = new(book)
		}
	}
	return n.Data.book
}

func (w *workspace) recycle(b *book) {
	const maxSpareBooks = 16
	if len(w.books) < maxSpareBooks {
		tools := emptied(b.innerTools)
		*b = book{}
		b.innerTools = tools
		w.books = append(w.books, b)
	}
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
