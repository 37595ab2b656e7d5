package livetraces

import "sync/atomic"

// total is a count that all shards share.
type total struct {
	atomic.Int64
	limit int64
	_     [48]byte // a cache line of its own
}

func (t *total) exceeded() bool { return t.Load() > t.limit }

// share is a shard's part of a total. It publishes a little less than it has, and
// again only once that is a step out. So the usual span touches no shared memory,
// and nothing is given up before a limit is really passed.
type share struct{ count, published int }

// publish reports whether the total grew.
func (s *share) publish(to *total, step int) (grew bool) {
	if uint(s.count-s.published) < uint(step) {
		return false
	}
	change := max(s.count-step/2, 0) - s.published
	s.published += change
	to.Add(int64(change))
	return change > 0
}
