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
