package genaiguardprocessor

import (
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"go.opentelemetry.io/collector/pdata/pcommon"
)

// shelf is traces of one kind, the longest idle first.
type shelf struct {
	traces *simplelru.LRU[pcommon.TraceID, *traceState]
	weight int
}

func newShelf() *shelf { return &shelf{traces: newLRU[pcommon.TraceID, *traceState]()} }

// oldest returns nil if the shelf is empty.
func (s *shelf) oldest() *traceState {
	_, t, _ := s.traces.GetOldest()
	return t
}

// memory is the traces that are remembered, here and in storage. It is not safe for
// concurrent use.
type memory struct {
	store *store
	// Traces without GenAI are kept apart, so that no amount of them displaces the others.
	plain, waiting, settled *shelf
	forgotten               *forgottenTraces
}

func newMemory(config *Config, store *store) *memory {
	// The ids of forgotten traces take a quarter as much memory as the remembered spans.
	const minForgottenTraces = 50_000
	return &memory{
		store: store, plain: newShelf(), waiting: newShelf(), settled: newShelf(),
		forgotten: newForgottenTraces(max(config.MaxRememberedSpans/3, minForgottenTraces), time.Now()),
	}
}

func (m *memory) rememberedSpans() int { return m.waiting.weight + m.settled.weight }

// find returns nil for a trace that is not remembered.
func (m *memory) find(id pcommon.TraceID) *traceState {
	for _, s := range [...]*shelf{m.settled, m.waiting, m.plain} {
		if t, found := s.traces.Peek(id); found {
			return t
		}
	}
	return nil
}

// touch is update for a trace that has just had spans, and may be new.
func (m *memory) touch(t *traceState, now time.Time) {
	t.touched, t.judgedQuiet = now, false
	if t.shelf != nil {
		t.shelf.traces.Get(t.id)
	}
	m.update(t)
}

// update must follow every change to a trace.
func (m *memory) update(t *traceState) {
	m.shelve(t)
	m.store.put(&t.slot, t)
}

func (m *memory) shelve(t *traceState) {
	to := m.settled
	if t.facts == nil {
		to = m.plain
	} else if len(t.waiting) > 0 {
		to = m.waiting
	}
	if t.shelf != to {
		m.unshelve(t)
		t.shelf = to
		to.traces.Add(t.id, t)
	}
	weight := t.weigh()
	to.weight, t.weight = to.weight+weight-t.weight, weight
}

func (m *memory) unshelve(t *traceState) {
	if t.shelf != nil {
		t.shelf.traces.Remove(t.id)
		t.shelf.weight -= t.weight
		t.shelf, t.weight = nil, 0
	}
}

// forget drops a trace that has no waiting span.
func (m *memory) forget(t *traceState, now time.Time) {
	m.unshelve(t)
	m.store.remove(&t.slot)
	if t.facts != nil {
		// A span that began at the very time on a forgotten one is in doubt too.
		m.forgotten.add(t.id, t.latest+1, now)
		m.store.put(&m.forgotten.slot, m.forgotten)
	}
}
