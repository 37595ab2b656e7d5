package genaiguard

import (
	"encoding/binary"
	"slices"
	"sync"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard/internal/list"
	"github.com/genaiguard/genaiguard/internal/spanfacts"
)

const (
	shardBits  = 6
	shardCount = 1 << shardBits
	// maxClosedSpans is how many ended spans of one trace stay known as parents.
	maxClosedSpans = 1024
)

// phase is how far a processor is from running.
type phase uint8

const (
	running phase = iota
	closing       // it judges, but holds nothing
	closed        // it passes spans straight on
)

// traceKey is a trace id in a form that is passed in registers.
type traceKey struct{ high, low uint64 }

func traceKeyOf(id trace.TraceID) traceKey {
	return traceKey{binary.LittleEndian.Uint64(id[:8]), binary.BigEndian.Uint64(id[8:])}
}

// liveTrace is a trace that a processor follows.
type liveTrace struct {
	key traceKey
	judge
	link     list.Link[liveTrace]
	lastUsed uint64 // by limits.clock
	epoch    time.Time
	expires  time.Duration // while it is remembered
	// What the shard's share includes for it.
	chargedOpen, chargedClosed int32
}

var tracePool = sync.Pool{New: func() any { return new(liveTrace) }}

// sinceEpoch puts a trace's timestamps on one scale. It uses the monotonic clock
// where they have it: by the wall clock a child can seem to begin after a parent
// that it is part of has ended.
func (t *liveTrace) sinceEpoch(at time.Time) int64 {
	if t.epoch.IsZero() {
		t.epoch = at
	}
	return int64(at.Sub(t.epoch))
}

// shard follows some of a processor's traces, under a lock of its own.
type shard struct {
	mu           patientMutex
	phase        phase
	traces       map[traceKey]*liveTrace
	latest       *liveTrace // the last one looked up, or nil
	passing      *passage
	open, closed share
	// A trace is in one of these, least recently used first. Dormant ones were
	// shrunk, and are older than all active ones. Remembered ones have no open span.
	active, dormant, remembered list.List[liveTrace]

	workspace
	processor *Processor
	held      list.List[heldSpan]
	draining  []*passage
	mostSeen  int // traces at once
	timer     *time.Timer
	timerDue  time.Duration
	evicted   bool
	_         [64]byte // keeps neighbours off its cache lines
}

func (p *Processor) shardOf(key traceKey) *shard {
	// Not every generator makes ids at random, so mix all their bits.
	const goldenRatio = 0x9e3779b97f4a7c15
	return &p.shards[(key.high^key.low)*goldenRatio>>(64-shardBits)]
}

func (s *shard) init(p *Processor) {
	s.processor, s.config, s.passing = p, p.config, new(passage)
}

// find returns a trace, or nil, and marks it as just used.
func (s *shard) find(key traceKey) *liveTrace {
	t := s.latest
	if t == nil || t.key != key {
		if t = s.traces[key]; t == nil {
			return nil
		}
		s.latest = t
	}
	// Moving a trace touches its neighbours, so it moves only as the clock does.
	if now := s.processor.limits.clock.Load(); t.lastUsed != now || !s.active.Has(&t.link) {
		t.lastUsed = now
		s.active.MoveToBack(&t.link)
	}
	return t
}

func (s *shard) add(key traceKey) *liveTrace {
	// A reused trace comes with buffers, which is wasteful if it is one of very
	// many: those have mostly leaked.
	const manyTraces = 256
	var t *liveTrace
	if len(s.traces) < manyTraces {
		t = tracePool.Get().(*liveTrace)
	} else {
		t = new(liveTrace)
	}
	t.link.Item, t.workspace = t, &s.workspace
	if s.traces == nil {
		s.traces = map[traceKey]*liveTrace{}
	}
	t.key, t.forgot, t.lastUsed = key, s.evicted, s.processor.limits.clock.Load()
	s.traces[key], s.latest = t, t
	s.mostSeen = max(s.mostSeen, len(s.traces))
	s.active.MoveToBack(&t.link)
	return t
}

// drop forgets a trace, which must hold no span.
func (s *shard) drop(t *liveTrace) {
	const smallMap = 64
	t.link.Remove()
	t.reset(smallBuffer)
	s.charge(t, false)
	t.epoch = time.Time{}
	delete(s.traces, t.key)
	if len(s.traces) == 0 && s.mostSeen > smallMap {
		s.traces, s.mostSeen = nil, 0 // a map never shrinks by itself
	}
	t.workspace, s.latest = nil, nil
	tracePool.Put(t)
}

// begin places a span, and reports whether a limit needs enforcing.
func (s *shard) begin(key traceKey, id, parentID uint64, kind parentage, role spanfacts.Role) (overLimit bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.phase == closed {
		return false
	}
	var parent *node
	t := s.find(key)
	if t == nil {
		t = s.add(key)
	} else if kind != noParent {
		parent = t.tree.Find(parentID)
	}
	t.begin(id, parent, kind, role)
	return s.account(t)
}

// end judges a span, whose record is nil if it is a plain one. It puts the
// spans that are ready to leave in d, and reports whether a limit needs enforcing.
func (s *shard) end(key traceKey, id uint64, span sdktrace.ReadOnlySpan, r *record, d *delivery) (overLimit bool) {
	children := span.ChildSpanCount()
	var start, end time.Time
	if r != nil {
		if start = span.StartTime(); r.isCarrier() {
			end = span.EndTime()
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var n *node
	t := s.find(key)
	if t != nil {
		n = t.tree.Find(id)
	}
	if n == nil || n.Data.ended {
		s.endUntracked(t, span, r, d)
		return false
	}

	if r == nil && n.Data.root && n.Data.genAIBeneath {
		r = newRecord(span) // for its summary
		r.spanRef, r.sampled = spanRef{id, span.Name()}, span.SpanContext().IsSampled()
		start = span.StartTime()
	}
	if r == nil {
		t.endPlain(n, children)
		d.plain = span
	} else {
		if r.Role != n.Data.role {
			s.processor.hints.noteMiss(r.name)
		}
		if r.start.nanos = t.sinceEpoch(start); r.isCarrier() {
			r.end.nanos = t.sinceEpoch(end)
		}
		if t.end(n, r, children); r.isWaiting() {
			overLimit = s.hold(t, r, d)
		}
	}
	s.collect(d)
	for t.tree.Closed() > maxClosedSpans {
		t.forgetOldest()
	}
	if t.tree.Open() > 0 {
		return s.account(t) || overLimit
	}
	s.retire(t)
	return s.publish() || overLimit
}

func (s *shard) endUntracked(t *liveTrace, span sdktrace.ReadOnlySpan, r *record, d *delivery) {
	if r == nil || s.phase == closed {
		d.plain = span
	} else {
		parent := span.Parent()
		judgeUntracked(r, s.config, !parent.HasSpanID() || parent.IsRemote())
		d.judged = r
	}
	if t != nil && t.tree.Open() == 0 {
		s.retire(t) // find made it active
	}
	s.collect(d)
}

// retire deals with a trace that has no open span. It is remembered only if a
// worker may still run one of its tool requests.
func (s *shard) retire(t *liveTrace) {
	if s.phase != running || s.maxHold == 0 || !t.expectsWorker() {
		s.drop(t)
		return
	}
	t.expires = s.now() + s.maxHold
	s.remembered.MoveToBack(&t.link)
	s.charge(t, true)
	s.wakeAt(t.expires)
}

// collect moves the ready records into d, and counts d as being passed on.
func (s *shard) collect(d *delivery) {
	if s.firstReady != nil {
		d.judged = s.takeReady()
		s.unholdAll(d.judged)
	}
	if d.plain != nil || d.judged != nil {
		d.passage = s.passing.enter()
	}
}

func (s *shard) unholdAll(r *record) {
	for ; r != nil && s.held.First() != nil; r = r.nextReady {
		if r.held != nil {
			s.unhold(r)
		}
	}
}

// drain releases all that the shard holds. It returns those spans, and every
// passage that is under way.
func (s *shard) drain(to phase) (d delivery, passages []*passage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.phase = max(s.phase, to)
	s.releaseWhile(&d, releasedByFlush, func(*heldSpan) bool { return true })
	if to == closed {
		for _, t := range s.traces {
			s.drop(t)
		}
		if s.timer != nil {
			s.timer.Stop()
		}
		s.publish()
	}
	s.draining = slices.DeleteFunc(s.draining, (*passage).isOver)
	if s.passing.inUse() {
		s.draining = append(s.draining, s.passing.seal())
		s.passing = new(passage)
	}
	return d, slices.Clone(s.draining)
}
