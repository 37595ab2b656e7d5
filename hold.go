package genaiguard

import (
	"sync"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/genaiguard/genaiguard/internal/list"
)

// heldSpan is a record's place among the spans that a shard holds.
type heldSpan struct {
	record   *record
	trace    *liveTrace
	link     list.Link[heldSpan]
	deadline time.Duration // by shard.now
	serial   uint64        // its place among the held spans of all shards
}

var recordPool = sync.Pool{New: func() any { return new(record) }}

func newRecord(span sdktrace.ReadOnlySpan) *record {
	r := recordPool.Get().(*record)
	r.span = span
	return r
}

// free reuses a record that has been passed on, unless its judge may still read it.
func (r *record) free() {
	if !r.retained {
		calls := r.Requests.Calls
		*r = record{}
		r.Requests.Calls = emptied(calls)
		recordPool.Put(r)
	}
}

// hold keeps a waiting span, and reports whether too many are held.
func (s *shard) hold(t *liveTrace, r *record, d *delivery) (overLimit bool) {
	if s.phase != running || s.maxHold == 0 {
		d.releaseEarly(t, r, releasedByLimit)
		return false
	}
	h := &heldSpan{record: r, trace: t, deadline: s.now() + s.maxHold, serial: s.limits.holds.Add(1)}
	r.held, h.link.Item = h, h
	t.calls.heldSpans++
	s.held.MoveToBack(&h.link)
	s.wakeAt(h.deadline)
	return s.limits.held.Add(1) > maxHeldSpans
}

func (s *shard) unhold(r *record) {
	r.held.link.Remove()
	r.held.trace.calls.heldSpans--
	r.held = nil
	s.limits.held.Add(-1)
}

func (d *delivery) releaseEarly(t *liveTrace, r *record, why releaseReason) {
	if r.isWaiting() { // releasing another span may have settled it
		t.release(r)
		d.early[why]++
	}
}

// releaseWhile releases the oldest held spans for as long as they are due.
func (s *shard) releaseWhile(d *delivery, why releaseReason, due func(*heldSpan) bool) {
	for h := s.held.First(); h != nil && due(h); h = s.held.First() {
		d.releaseEarly(h.trace, h.record, why)
		s.unhold(h.record)
		s.charge(h.trace, h.trace.hasCreditors())
	}
	s.publish()
	s.collect(d)
}

// now returns the age of the processor, plus one so that zero can mean "not set".
func (s *shard) now() time.Duration { return time.Since(s.processor.created) + 1 }

// wakeAt makes sure that expire runs by the given time.
func (s *shard) wakeAt(due time.Duration) {
	switch {
	case s.timer == nil:
		s.timer = time.AfterFunc(due-s.now(), s.expire)
	case s.timerDue == 0 || due < s.timerDue:
		s.timer.Reset(due - s.now())
	default:
		return
	}
	s.timerDue = due
}

func (s *shard) expire() {
	d := s.takeExpired()
	s.processor.outlet.deliver(&d)
}

func (s *shard) takeExpired() (d delivery) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.now()
	s.timerDue = 0
	s.releaseWhile(&d, releasedByTimeout, func(h *heldSpan) bool { return h.deadline <= now })
	if h := s.held.First(); h != nil {
		s.wakeAt(h.deadline)
	}
	for t := s.remembered.First(); t != nil; t = s.remembered.First() {
		if t.expires > now {
			s.wakeAt(t.expires + s.maxHold/32) // nothing waits on these, so let some gather
			break
		}
		s.drop(t)
	}
	s.publish()
	return d
}
