// Package livetraces keeps a state for each trace that has live spans, spread over
// many locks and within limits. It knows no rule.
package livetraces

import (
	"encoding/binary"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard/internal/holdqueue"
	"github.com/genaiguard/genaiguard/internal/inflight"
	"github.com/genaiguard/genaiguard/internal/list"
)

const (
	shardCount = 64
	// minEnded keeps a small limit on open spans from breaking up ordinary traces.
	minEnded = 4096
	// lingerWeight is the memory that a trace takes besides its spans, in spans.
	lingerWeight = 8
)

// State is what is kept for one trace.
type State interface {
	// Size returns the number of open spans, and of ended ones that take memory.
	Size() (open, ended int)
	// Lingers reports whether a trace with no open span is worth remembering.
	Lingers() bool
	// Shrink forgets the ended spans.
	Shrink()
	// Reset readies the state for another trace.
	Reset()
}

// Table holds the states.
type Table[S State] struct {
	shards      [shardCount]shard[S] // first, so that each begins on a cache line
	open, ended total
	step        int
	// clock advances as the totals grow. That orders traces by idleness without
	// reading the time.
	clock     atomic.Uint64
	lingering *holdqueue.Queue[trace.TraceID]
	spares    sync.Pool
}

type shard[S State] struct {
	mu     sync.Mutex
	traces map[trace.TraceID]*Entry[S]
	last   *Entry[S]
	// A trace with open spans is in one of these, the longest idle first.
	shrunk, active list.List[Entry[S]]
	open, ended    share
	deliveries     inflight.Group
	hasGrown       bool
	_              [71]byte
}

// Entry is a trace whose shard is locked.
type Entry[S State] struct {
	State S

	id          trace.TraceID
	shard       *shard[S]
	link        list.Link[Entry[S]]
	open, ended int
	lastUsed    uint64
	ticket      *holdqueue.Ticket[trace.TraceID] // while it lingers
}

// New returns a table for maxOpen open spans and as many ended ones. A finished
// trace lingers for at most that long.
func New[S State](maxOpen int, linger time.Duration, newState func() S) *Table[S] {
	t := &Table[S]{step: max(maxOpen/(100*shardCount), 1)} // overshoots by 1% at most
	t.open.limit, t.ended.limit = int64(maxOpen), int64(max(maxOpen, minEnded))
	t.lingering = holdqueue.New(linger, max(maxOpen, minEnded), t.dropLingering)
	t.spares.New = func() any { return &Entry[S]{State: newState()} }
	for i := range t.shards {
		t.shards[i].traces = map[trace.TraceID]*Entry[S]{}
	}
	return t
}

func (t *Table[S]) shardOf(id trace.TraceID) *shard[S] {
	const golden = 0x9e3779b97f4a7c15 // spreads ids that are not random, too
	mixed := (binary.LittleEndian.Uint64(id[:8])*golden + binary.BigEndian.Uint64(id[8:])) * golden
	return &t.shards[mixed>>58]
}

// Lock returns the entry of a trace, which is new if the trace is not known. The
// caller must hand it to Unlock.
func (t *Table[S]) Lock(id trace.TraceID) *Entry[S] {
	s := t.shardOf(id)
	s.mu.Lock()
	if s.last != nil && s.last.id == id {
		return s.last
	}
	e := s.traces[id]
	if e == nil {
		e = t.spares.Get().(*Entry[S])
		e.id, e.shard, e.link.Item, s.traces[id] = id, s, e, e
	}
	s.last = e
	return e
}

// BeginDelivery notes that spans are on their way, for Seal to find.
func (e *Entry[S]) BeginDelivery() *inflight.Batch { return e.shard.deliveries.Enter() }

// Unlock takes note of the state's size, and drops a trace that is finished. It
// reports whether too many spans are open.
func (t *Table[S]) Unlock(e *Entry[S]) (crowded bool) {
	s := e.shard
	open, ended := e.State.Size()
	lingers := false
	switch {
	case open > 0:
		if e.ticket != nil || s.active.Last() != e {
			t.stopLingering(e)
			s.active.MoveToBack(&e.link)
		}
		e.lastUsed = t.clock.Load()
		crowded = t.charge(e, open, ended)
	case e.State.Lingers():
		t.stopLingering(e)
		e.link.Remove()
		t.charge(e, 0, 0)
		e.ticket = t.lingering.Add(e.id, ended+lingerWeight)
		lingers = e.ticket != nil
	}
	if open == 0 && !lingers {
		t.drop(e)
	}
	for t.ended.exceeded() && s.active.First() != s.active.Last() {
		idle := s.active.First()
		idle.State.Shrink()
		s.shrunk.MoveToBack(&idle.link)
		t.charge(idle, idle.open, 0)
	}
	s.mu.Unlock()
	for lingers {
		var oldest trace.TraceID
		if oldest, lingers = t.lingering.Overflow(); lingers {
			t.dropLingering(oldest)
		}
	}
	return crowded
}

// Evict is Unlock for a trace that is to be forgotten.
func (t *Table[S]) Evict(e *Entry[S]) {
	s := e.shard
	t.drop(e)
	s.mu.Unlock()
}

func (t *Table[S]) charge(e *Entry[S], open, ended int) (crowded bool) {
	s := e.shard
	s.open.count, s.ended.count = s.open.count+open-e.open, s.ended.count+ended-e.ended
	e.open, e.ended = open, ended
	s.ended.publish(&t.ended, t.step)
	if s.open.publish(&t.open, t.step) {
		t.clock.Add(1)
		return t.open.exceeded()
	}
	return false
}

func (t *Table[S]) drop(e *Entry[S]) {
	t.charge(e, 0, 0)
	t.stopLingering(e)
	e.link.Remove()
	s := e.shard
	s.last, s.hasGrown = nil, s.hasGrown || len(s.traces) > 64
	if delete(s.traces, e.id); s.hasGrown && len(s.traces) == 0 {
		s.traces, s.hasGrown = map[trace.TraceID]*Entry[S]{}, false // a map never shrinks
	}
	e.State.Reset()
	t.spares.Put(e)
}

func (t *Table[S]) stopLingering(e *Entry[S]) {
	if e.ticket != nil {
		t.lingering.Remove(e.ticket)
		e.ticket = nil
	}
}

func (t *Table[S]) dropLingering(id trace.TraceID) {
	s := t.shardOf(id)
	s.mu.Lock()
	defer s.mu.Unlock()
	if e := s.traces[id]; e != nil && e.ticket != nil {
		t.drop(e)
	}
}

func (t *Table[S]) eachShard(visit func(*shard[S])) {
	for i := range t.shards {
		s := &t.shards[i]
		s.mu.Lock()
		visit(s)
		s.mu.Unlock()
	}
}

// Crowding returns the longest idle trace, if too many spans are open.
func (t *Table[S]) Crowding() (idlest trace.TraceID, crowded bool) {
	if !t.open.exceeded() {
		return idlest, false
	}
	since := uint64(math.MaxUint64)
	t.eachShard(func(s *shard[S]) {
		for _, e := range [...]*Entry[S]{s.shrunk.First(), s.active.First()} {
			if e != nil && e.lastUsed < since {
				idlest, since, crowded = e.id, e.lastUsed, true
			}
		}
	})
	return idlest, crowded
}

// Open returns the number of open spans.
func (t *Table[S]) Open() (open int) {
	t.eachShard(func(s *shard[S]) { open += s.open.count })
	return open
}

// Seal returns the deliveries that are under way.
func (t *Table[S]) Seal() (pending inflight.Pending) {
	t.eachShard(func(s *shard[S]) { pending = append(pending, s.deliveries.Seal()...) })
	return pending
}

// Close forgets the finished traces, and lets no more linger.
func (t *Table[S]) Close() {
	t.lingering.Close()
	for _, id := range t.lingering.Items() {
		t.dropLingering(id)
	}
}
