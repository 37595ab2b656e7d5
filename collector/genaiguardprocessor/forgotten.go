package genaiguardprocessor

import (
	"hash/maphash"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"go.opentelemetry.io/collector/pdata/pcommon"
)

// maxDowntime is how long senders retry by default, and so how long before a
// start a span may have ended that the last instance never got.
const maxDowntime = 5 * time.Minute

// forgottenTraces recognises a trace whose facts were dropped, so that its later
// spans are flagged instead of being judged as if nothing had come before.
type forgottenTraces struct {
	slot  slot
	seed  maphash.Seed
	limit int
	until *simplelru.LRU[uint64, pcommon.Timestamp] // by hash of the trace id
	// horizon is the latest time of any trace that has left this record too. A
	// span that began before it could belong to one of those.
	horizon time.Time
	// latest is that of any forgotten trace. The ids are not stored, so it becomes
	// the horizon of the next start.
	latest time.Time
	// started is when the facts of an earlier instance, if there was one, were lost.
	started time.Time
}

func newForgottenTraces(limit int, started time.Time) *forgottenTraces {
	return &forgottenTraces{seed: maphash.MakeSeed(), limit: limit, until: newLRU[uint64, pcommon.Timestamp](), started: started}
}

func (f *forgottenTraces) add(id pcommon.TraceID, until pcommon.Timestamp, now time.Time) {
	advance := func(t *time.Time, to pcommon.Timestamp) {
		// One sender's clock must not put every trace to come in doubt.
		if at := to.AsTime(); at.After(*t) && !at.After(now) {
			*t = at
		}
	}
	advance(&f.latest, until)
	if f.until.Add(maphash.Comparable(f.seed, id), until); f.until.Len() > f.limit {
		_, dropped, _ := f.until.RemoveOldest()
		advance(&f.horizon, dropped)
	}
}

// take returns the time up to which spans of a trace may have been forgotten, or
// zero. Began is the start of the span that brings the trace up.
func (f *forgottenTraces) take(id pcommon.TraceID, began time.Time) time.Time {
	key := maphash.Comparable(f.seed, id)
	if until, found := f.until.Peek(key); found {
		f.until.Remove(key)
		return until.AsTime()
	}
	if began.After(f.horizon) {
		return time.Time{}
	}
	return f.horizon
}

// mayLackChildren reports whether a span was running at a time from which nothing
// is known. Old spans that are sent again are taken to come whole.
func (f *forgottenTraces) mayLackChildren(began, ended time.Time) bool {
	return !began.After(f.horizon) || began.Before(f.started) && ended.After(f.started.Add(-maxDowntime))
}

func (f *forgottenTraces) encode() []byte {
	return encodeEntry(forgottenEntry, timeField(f.started), timeField(f.latest))
}

func (f *forgottenTraces) decode(r *entryReader) error {
	started, latest := r.time(), r.time()
	if r.err == nil {
		f.started, f.latest, f.horizon = started, latest, latest
	}
	return r.err
}
