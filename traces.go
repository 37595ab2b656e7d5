package genaiguard

import (
	"encoding/binary"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard/internal/list"
)

// traceKey is a trace id in a form that is passed in registers.
type traceKey struct{ high, low uint64 }

func traceKeyOf(id trace.TraceID) traceKey {
	return traceKey{binary.LittleEndian.Uint64(id[:8]), binary.LittleEndian.Uint64(id[8:])}
}

// liveTrace is a trace that a processor follows.
type liveTrace struct {
	key      traceKey
	lastUsed uint64 // by limits.clock
	// What the shard's share includes for it.
	chargedOpen, chargedClosed int32
	backlog                    backlog
	judge
	link    list.Link[liveTrace]
	epoch   time.Time
	expires time.Duration // while it is remembered
}

var tracePool = sync.Pool{New: func() any { return new(liveTrace) }}

func (t *liveTrace) holdsSpans() bool { return t.calls != nil && t.calls.heldSpans > 0 }

// sinceEpoch puts a trace's timestamps on one scale. It uses the monotonic clock
// where they have it: by the wall clock a child can seem to begin after a parent
// that it is part of has ended.
func (t *liveTrace) sinceEpoch(at time.Time) int64 {
	if t.epoch.IsZero() {
		t.epoch = at
	}
	return int64(at.Sub(t.epoch))
}

// traceTable finds a shard's traces by key. Most are over before their shard gets
// another, so the newest stays out of the map.
type traceTable struct {
	newest    *liveTrace
	newestKey traceKey // saves touching that trace
	older     map[traceKey]*liveTrace
	mostSeen  int // in older at once
}

func (x *traceTable) get(key traceKey) *liveTrace {
	if x.newestKey == key && x.newest != nil {
		return x.newest
	}
	return x.older[key]
}

func (x *traceTable) add(t *liveTrace) {
	if x.newest != nil {
		if x.older == nil {
			x.older = map[traceKey]*liveTrace{}
		}
		x.older[x.newestKey] = x.newest
		x.mostSeen = max(x.mostSeen, len(x.older))
	}
	x.newest, x.newestKey = t, t.key
}

func (x *traceTable) remove(t *liveTrace) {
	const smallMap = 64
	if t == x.newest {
		x.newest = nil
	} else if delete(x.older, t.key); len(x.older) == 0 && x.mostSeen > smallMap {
		x.older, x.mostSeen = nil, 0 // a map never shrinks by itself
	}
}

// all yields every trace. The one that it yields may be removed meanwhile.
func (x *traceTable) all(yield func(*liveTrace) bool) {
	if x.newest != nil && !yield(x.newest) {
		return
	}
	for _, t := range x.older {
		if !yield(t) {
			return
		}
	}
}

// justUsed returns the trace if find has nothing to do for it, or else nil.
func (s *shard) justUsed(key traceKey) *liveTrace {
	if t := s.latest; s.latestKey == key && t != nil && t.lastUsed == s.limits.clock.Load() {
		return t
	}
	return nil
}

// find returns a trace, or nil, and marks it as just used.
func (s *shard) find(key traceKey) *liveTrace {
	t := s.traces.get(key)
	if t != nil {
		s.use(t)
	}
	return t
}

func (s *shard) use(t *liveTrace) {
	// Moving a trace touches its neighbours, so it moves only as the clock does.
	if now := s.limits.clock.Load(); t.lastUsed != now || !s.active.Has(&t.link) {
		t.lastUsed = now
		s.active.MoveToBack(&t.link)
	}
	s.latest, s.latestKey = t, t.key
}

// setAside moves a trace out of the active ones.
func (s *shard) setAside(t *liveTrace, to *list.List[liveTrace]) {
	to.MoveToBack(&t.link)
	s.latest = nil
}

// findOrAdd returns nil only if the shard is closed.
func (s *shard) findOrAdd(key traceKey) *liveTrace {
	t := s.find(key)
	if t != nil || s.phase == closed {
		return t
	}
	// A reused trace comes with buffers, which is wasteful if it is one of very
	// many: those have mostly leaked.
	const manyTraces = 256
	if len(s.traces.older) < manyTraces {
		t = tracePool.Get().(*liveTrace)
	} else {
		t = new(liveTrace)
	}
	t.link.Item, t.workspace, t.key, t.forgot = t, &s.workspace, key, s.evicted
	s.traces.add(t)
	s.use(t)
	return t
}

// drop forgets a trace, which must hold no span.
func (s *shard) drop(t *liveTrace) {
	t.link.Remove()
	t.reset(smallBuffer)
	s.charge(t, false)
	s.traces.remove(t)
	t.backlog = emptiedUpTo(t.backlog, maxBacklog)
	t.epoch, t.workspace, s.latest = time.Time{}, nil, nil
	tracePool.Put(t)
}
