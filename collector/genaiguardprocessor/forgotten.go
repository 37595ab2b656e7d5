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
	horizon pcommon.Timestamp
	// latest is that of any forgotten trace. The ids are not stored, so it becomes
	// the horizon of the next start.
	latest pcommon.Timestamp
	// started is when the facts of an earlier instance, if there was one, were lost.
	started time.Time
}

func newForgottenTraces(limit int, started time.Time) *forgottenTraces {
	return &forgottenTraces{seed: maphash.MakeSeed(), limit: limit, until: newLRU[uint64, pcommon.Timestamp](), started: started}
}

// add takes a time after all those on the trace's spans.
func (f *forgottenTraces) add(id pcommon.TraceID, until pcommon.Timestamp, now time.Time) {
	advance := func(t *pcommon.Timestamp, to pcommon.Timestamp) {
		// One sender's clock must not put every trace to come in doubt.
		if to <= pcommon.NewTimestampFromTime(now) {
			*t = max(*t, to)
		}
	}
	advance(&f.latest, until)
	if f.until.Add(maphash.Comparable(f.seed, id), until); f.until.Len() > f.limit {
		_, dropped, _ := f.until.RemoveOldest()
		advance(&f.horizon, dropped)
	}
}

// lostUntil returns the time up to which spans of a trace may have been forgotten, or
// zero. Began is the start of the span that brings the trace up.
func (f *forgottenTraces) lostUntil(id pcommon.TraceID, began pcommon.Timestamp) pcommon.Timestamp {
	if until, found := f.until.Peek(maphash.Comparable(f.seed, id)); found {
		return until
	}
	if began < f.horizon {
		return f.horizon
	}
	return 0
}

// ranAtStart reports whether a span's children may have gone to an earlier instance.
// Old spans that are sent again are taken to come whole.
func (f *forgottenTraces) ranAtStart(began, ended time.Time) bool {
	return began.Before(f.started) && ended.After(f.started.Add(-maxDowntime))
}

func (f *forgottenTraces) encode() []byte {
	return encodeEntry(forgottenEntry, timeField(f.started), wordField(uint64(f.latest)))
}

func (f *forgottenTraces) decode(r *entryReader) error {
	started, latest := r.time(), pcommon.Timestamp(r.word())
	if r.err == nil {
		f.started, f.latest, f.horizon = started, latest, latest
	}
	return r.err
}
