package genaiguard

import (
	"slices"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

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

// shard follows some of a processor's traces, under a lock of its own.
type shard struct {
	// What every span touches comes first, to share few cache lines.
	mu           patientMutex
	latest       *liveTrace // the last one looked up, or nil
	latestKey    traceKey
	limits       *limits
	passing      *passage
	open, closed share
	workspace
	traces  traceTable
	held    list.List[heldSpan]
	phase   phase
	evicted bool
	// A trace is in one of these, least recently used first. Dormant ones were
	// shrunk, and are older than all active ones. Remembered ones have no open span.
	active, dormant, remembered list.List[liveTrace]
	firstPassage                passage

	processor *Processor
	draining  []*passage
	timer     *time.Timer
	timerDue  time.Duration
	_         [56]byte // fills its last cache line
}

func (p *Processor) shardOf(key traceKey) *shard {
	// Not every generator makes ids at random, so mix all their bits. The halves
	// are mixed one after the other, since equal ones would cancel.
	const goldenRatio = 0x9e3779b97f4a7c15
	return &p.shards[(key.high*goldenRatio+key.low)*goldenRatio>>(64-shardBits)]
}

func (s *shard) init(p *Processor) {
	s.processor, s.config, s.limits, s.passing = p, p.config, &p.limits, &s.firstPassage
}

// begin places a span, and reports whether a limit needs enforcing.
func (s *shard) begin(key traceKey, id, parentID uint64, kind parentage, role spanfacts.Role) (overLimit bool) {
	s.mu.Lock()
	t := s.justUsed(key)
	if t == nil {
		t = s.findOrAdd(key)
	}
	if t != nil {
		if role != spanfacts.Plain || !t.putOffStart(id, parentID, kind) {
			t.catchUp()
			t.begin(id, t.parentNode(parentID, kind), kind, role)
		}
		s.chargeStart(t)
		overLimit = s.open.isStale(s.limits.step) && s.publish()
	}
	s.mu.Unlock()
	return overLimit
}

// endQuietly is end for most plain spans: they were known to be plain, need no
// summary, and have no held span in their trace. For any other it does nothing,
// and returns no passage.
func (s *shard) endQuietly(key traceKey, id uint64, children int) (p *passage, overLimit bool) {
	s.mu.Lock()
	t := s.justUsed(key)
	if t == nil {
		t = s.find(key)
	}
	switch {
	case t == nil, t.holdsSpans():
	case t.putOffEnd(id, children):
		if s.chargeEnd(t); t.chargedOpen == 0 {
			s.drop(t)
		}
		p, overLimit = s.passing.enter(), s.isStale() && s.publish()
	default:
		if n := t.tree.Find(id); n != nil && !n.Data.ended && n.Data.role == spanfacts.Plain && !n.Data.needsSummary() {
			t.endPlain(n, children)
			p, overLimit = s.passing.enter(), s.tidy(t)
		}
	}
	s.mu.Unlock()
	return p, overLimit
}

// end judges a span, whose record is nil if it is a plain one. It puts the
// spans that are ready to leave in d, and reports whether a limit needs enforcing.
func (s *shard) end(key traceKey, id uint64, children int, span sdktrace.ReadOnlySpan, r *record, d *delivery) (overLimit bool) {
	var start, end time.Time
	if r != nil {
		if start = span.StartTime(); r.isCarrier() {
			end = span.EndTime()
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var n *node
	t := s.justUsed(key)
	if t == nil {
		t = s.find(key)
	}
	if t != nil {
		t.catchUp()
		n = t.tree.Find(id)
	}
	if n == nil || n.Data.ended {
		s.endUntracked(t, span, r, d)
		return false
	}

	if r == nil && n.Data.needsSummary() {
		r = newRecord(span)
		r.spanRef, r.sampled = spanRef{id, span.Name()}, span.SpanContext().IsSampled()
		start = span.StartTime()
	}
	if r == nil && n.Data.role != spanfacts.Plain || r != nil && r.Role != n.Data.role {
		s.processor.hints.noteMiss(span.Name())
	}
	if r == nil {
		t.endPlain(n, children)
		d.plain = span
	} else {
		if r.start.nanos = t.sinceEpoch(start); r.isCarrier() {
			r.end.nanos = t.sinceEpoch(end)
		}
		if t.end(n, r, children); r.isWaiting() {
			overLimit = s.hold(t, r, d)
		}
	}
	s.collect(d)
	return s.tidy(t) || overLimit
}

// tidy follows the end of a span, and reports whether a limit needs enforcing.
func (s *shard) tidy(t *liveTrace) (overLimit bool) {
	for t.tree.Closed() > maxClosedSpans {
		t.forgetOldest()
	}
	if t.tree.Open() > 0 {
		s.charge(t, t.hasCreditors())
	} else {
		s.retire(t)
	}
	return s.isStale() && s.publish()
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
	s.setAside(t, &s.remembered)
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
		for t := range s.traces.all {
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
