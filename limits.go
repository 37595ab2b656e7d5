package genaiguard

import (
	"math"
	"sync/atomic"
)

const (
	// maxHeldSpans is low because held spans pin their content, and because a
	// burst of them must fit a batch processor's default queue of 2,048.
	maxHeldSpans = 1000
	// minClosedBudget keeps a small span limit from breaking up ordinary traces.
	minClosedBudget = 4096
)

// limits are the counts that all shards share. A shard publishes a little less
// than its own, and again only once that is a step out. So the usual span touches
// none of them, and nothing is evicted before a limit is really passed.
type limits struct {
	maxOpen, maxClosed int64
	step               int

	// clock advances as open spans grow in number, or closed ones near their limit.
	// That orders traces by idleness without reading the time.
	clock              atomic.Uint64
	_                  [64]byte
	open, closed, held atomic.Int64
	holds              atomic.Uint64
	_                  [64]byte
}

func (l *limits) init(maxSpans int) {
	l.maxOpen, l.maxClosed = int64(maxSpans), int64(max(maxSpans, minClosedBudget))
	l.step = max(maxSpans/(100*shardCount), 1) // overshoots by 1% at most
}

func (l *limits) tooManyOpen() bool { return l.open.Load() > l.maxOpen }

func (l *limits) tooManyClosed() bool { return l.closed.Load() > l.maxClosed }

// share is a shard's part of one count.
type share struct{ count, published int }

func (n *share) isStale(step int) bool { return uint(n.count-n.published) >= uint(step) }

func (n *share) publish(total *atomic.Int64, step int) (grew bool) {
	if !n.isStale(step) {
		return false
	}
	change := max(n.count-step/2, 0) - n.published
	n.published += change
	total.Add(int64(change))
	return change > 0
}

// publish updates the shared counts if need be, and reports whether a limit
// needs enforcing.
func (s *shard) publish() (overLimit bool) {
	l := s.limits
	if s.closed.publish(&l.closed, l.step) {
		for l.tooManyClosed() && s.remembered.First() != nil {
			s.drop(s.remembered.First())
			s.closed.publish(&l.closed, l.step)
		}
		if overLimit = l.tooManyClosed(); l.closed.Load() > l.maxClosed-l.maxClosed/8 {
			l.clock.Add(1)
		}
	}
	if s.open.publish(&l.open, l.step) {
		l.clock.Add(1)
		overLimit = overLimit || l.tooManyOpen()
	}
	return overLimit
}

// charge brings the shard's share up to date with a trace. One that lingers, for
// a worker or for a leaked span, pays for its logs as if they were ended spans.
func (s *shard) charge(t *liveTrace, lingers bool) {
	const logWeight = 8
	open, closed := int32(t.tree.Open()), int32(t.tree.Closed())
	if lingers {
		closed += logWeight
	}
	s.open.count += int(open - t.chargedOpen)
	s.closed.count += int(closed - t.chargedClosed)
	t.chargedOpen, t.chargedClosed = open, closed
}

// chargeStart is charge for a trace that has only opened a span.
func (s *shard) chargeStart(t *liveTrace) {
	s.open.count++
	t.chargedOpen++
}

// chargeEnd is charge for a trace that has only closed a span.
func (s *shard) chargeEnd(t *liveTrace) {
	s.open.count, s.closed.count = s.open.count-1, s.closed.count+1
	t.chargedOpen, t.chargedClosed = t.chargedOpen-1, t.chargedClosed+1
}

func (s *shard) isStale() bool {
	return s.open.isStale(s.limits.step) || s.closed.isStale(s.limits.step)
}

// shedRemembered drops remembered traces while too many ended spans are known.
func (s *shard) shedRemembered() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.limits.tooManyClosed() && s.remembered.First() != nil {
		s.drop(s.remembered.First())
		s.publish()
	}
}

// shedIdle does the same with the past of the longest idle traces.
func (s *shard) shedIdle() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.limits.tooManyClosed() && s.active.First() != s.active.Last() {
		t := s.active.First()
		t.shrink()
		s.charge(t, false)
		s.setAside(t, &s.dormant)
		s.publish()
	}
}

func (s *shard) firstExpiry() uint64 {
	if t := s.remembered.First(); t != nil {
		return uint64(t.expires)
	}
	return never
}

// enforceLimits releases the oldest held spans and forgets the longest idle
// traces, whichever shards they are in. It takes one lock at a time.
func (p *Processor) enforceLimits(grown *shard) {
	l := &p.limits
	for l.held.Load() > maxHeldSpans {
		s, _ := p.oldestShard((*shard).oldestHold)
		if s == nil {
			break
		}
		d := s.releaseOldest()
		p.outlet.deliver(&d)
	}
	for l.tooManyClosed() {
		s, _ := p.oldestShard((*shard).firstExpiry)
		if s == nil {
			grown.shedIdle()
			break
		}
		s.shedRemembered()
	}
	for l.tooManyOpen() {
		s, lastUsed := p.oldestShard((*shard).longestIdle)
		if s == nil {
			break
		}
		// Taking all that are nearly as idle saves a search for each trace.
		d := s.evict(lastUsed + (l.clock.Load()-lastUsed)/4)
		p.outlet.deliver(&d)
	}
}

const never = math.MaxUint64

func (p *Processor) oldestShard(age func(*shard) uint64) (oldest *shard, since uint64) {
	since = never
	for i := range p.shards {
		s := &p.shards[i]
		s.mu.Lock()
		if at := age(s); at < since {
			oldest, since = s, at
		}
		s.mu.Unlock()
	}
	return oldest, since
}

func (s *shard) oldestHold() uint64 {
	if h := s.held.First(); h != nil {
		return h.serial
	}
	return never
}

func (s *shard) idlestTrace() *liveTrace {
	if t := s.dormant.First(); t != nil {
		return t
	}
	return s.active.First()
}

func (s *shard) longestIdle() uint64 {
	if t := s.idlestTrace(); t != nil {
		return t.lastUsed
	}
	return never
}

func (s *shard) releaseOldest() (d delivery) {
	s.mu.Lock()
	defer s.mu.Unlock()
	oldest := s.held.First()
	s.releaseWhile(&d, releasedByLimit, func(h *heldSpan) bool { return h == oldest })
	return d
}

// evict forgets traces last used by the given time, while too many spans are open.
func (s *shard) evict(lastUsed uint64) (d delivery) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.limits
	for t := s.idlestTrace(); t != nil && t.lastUsed <= lastUsed && l.tooManyOpen(); t = s.idlestTrace() {
		if t.holdsSpans() {
			for h := range s.held.All {
				if h.trace == t {
					d.releaseEarly(t, h.record, releasedByLimit)
				}
			}
			s.unholdAll(s.firstReady)
		}
		s.drop(t)
		s.publish()
		s.evicted = true
		d.evictions++
	}
	s.collect(&d)
	return d
}

func (p *Processor) sizes() (tracked, held int64) {
	for i := range p.shards {
		s := &p.shards[i]
		s.mu.Lock()
		tracked += int64(s.open.count)
		s.mu.Unlock()
	}
	return tracked, p.limits.held.Load()
}
