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
	firstPassage passage
	traces       traceTable
	held         list.List[heldSpan]
	phase        phase
	evicted      bool
	// A trace is in one of these, least recently used first. Dormant ones were
	// shrunk, and are older than all active ones. Remembered ones have no open span.
	active, dormant, remembered list.List[liveTrace]

	processor *Processor
	draining  []*passage
	timer     *time.Timer
	timerDue  time.Duration
	_         [32]byte // keeps neighbours off its cache lines
}

func (p *Processor) shardOf(key traceKey) *shard {
	// Not every generator makes ids at random, so mix all their bits.
	const goldenRatio = 0x9e3779b97f4a7c15
	return &p.shards[(key.high^key.low)*goldenRatio>>(64-shardBits)]
}

func (s *shard) init(p *Processor) {
	s.processor, s.config, s.limits, s.passing = p, p.config, &p.limits, &s.firstPassage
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
	t.backlog, t.epoch, t.workspace, s.latest = t.backlog[:0], time.Time{}, nil, nil
	tracePool.Put(t)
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

// endQuietly ends a plain span that needs no summary, in a trace that holds no
// span. That is most spans, and nothing else can leave with them. For any other
// it does nothing, and returns no passage.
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
