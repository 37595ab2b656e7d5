package genaiguard

import (
	"sync"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard/internal/list"
)

// holding is the part of a record that only a processor uses.
type holding struct {
	span     sdktrace.ReadOnlySpan // until it is passed on
	traceID  trace.TraceID
	trace    *liveTrace // while it is held
	queue    list.Link[record]
	deadline time.Time
	serial   uint64 // its place among the held spans of all shards
}

var recordPool = sync.Pool{New: func() any { return new(record) }}

func newRecord(span sdktrace.ReadOnlySpan, self trace.SpanContext) *record {
	r := recordPool.Get().(*record)
	r.span, r.traceID, r.id, r.sampled = span, self.TraceID(), spanKey(self.SpanID()), self.IsSampled()
	r.name, r.scope = span.Name(), span.InstrumentationScope().Name
	return r
}

// free reuses a record that has been passed on, unless its judge may still read it.
func (r *record) free() {
	if !r.retained {
		*r = record{}
		recordPool.Put(r)
	}
}

// hold keeps a waiting span, and reports whether too many are held.
func (s *shard) hold(t *liveTrace, r *record, d *delivery) (overLimit bool) {
	if s.phase != running || s.maxHold == 0 {
		d.releaseEarly(t, r, releasedByLimit)
		return false
	}
	limits := &s.processor.limits
	r.trace, r.queue.Item, r.deadline, r.serial = t, r, time.Now().Add(s.maxHold), limits.holds.Add(1)
	t.heldSpans++
	s.held.MoveToBack(&r.queue)
	s.wakeAt(r.deadline)
	return limits.held.Add(1) > maxHeldSpans
}

func (s *shard) unhold(r *record) {
	r.queue.Remove()
	r.trace.heldSpans--
	r.trace = nil
	s.processor.limits.held.Add(-1)
}

func (d *delivery) releaseEarly(t *liveTrace, r *record, why releaseReason) {
	if r.isWaiting() { // releasing another span may have settled it
		t.release(r)
		d.early[why]++
	}
}

// releaseWhile releases the oldest held spans for as long as they are due.
func (s *shard) releaseWhile(d *delivery, why releaseReason, due func(*record) bool) {
	for r := s.held.First(); r != nil && due(r); r = s.held.First() {
		d.releaseEarly(r.trace, r, why)
		s.unhold(r)
	}
	s.collect(d)
}

// wakeAt makes sure that expire runs by the given time.
func (s *shard) wakeAt(due time.Time) {
	switch {
	case s.timer == nil:
		s.timer = time.AfterFunc(time.Until(due), s.expire)
	case s.timerDue.IsZero() || due.Before(s.timerDue):
		s.timer.Reset(time.Until(due))
	default:
		return
	}
	s.timerDue = due
}

func (s *shard) expire() {
	d := s.takeExpired(time.Now())
	s.processor.outlet.deliver(&d)
}

func (s *shard) takeExpired(now time.Time) (d delivery) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.timerDue = time.Time{}
	s.releaseWhile(&d, releasedByTimeout, func(r *record) bool { return !r.deadline.After(now) })
	if r := s.held.First(); r != nil {
		s.wakeAt(r.deadline)
	}
	for t := s.remembered.First(); t != nil; t = s.remembered.First() {
		if t.expires.After(now) {
			// Nothing waits on these, so let some gather.
			s.wakeAt(t.expires.Add(s.maxHold / 32))
			break
		}
		s.drop(t)
	}
	s.publish()
	return d
}
