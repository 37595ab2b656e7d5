package genaiguardprocessor

import (
	"hash/maphash"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
)

// maxForgottenTraces bounds the record of forgotten traces, at some 20 MB.
const maxForgottenTraces = 800_000

// maxDowntime is how long senders retry by default, and so how long before a
// start a span may have ended that the last instance never got.
const maxDowntime = 5 * time.Minute

// forgottenTraces recognises a trace whose facts were dropped, so that its later
// spans are flagged instead of being judged as if nothing had come before.
type forgottenTraces struct {
	seed  maphash.Seed
	until recent[int64] // Unix nanoseconds, by hash of the trace id
	// horizon is the latest time of any trace that has left this record too. A
	// span that began before it could belong to one of those.
	horizon time.Time
	// started is when the facts of an earlier instance, if there was one, were lost.
	started time.Time
}

func newForgottenTraces(limit int, started time.Time) forgottenTraces {
	return forgottenTraces{seed: maphash.MakeSeed(), until: newRecent[int64](limit), started: started}
}

func (f *forgottenTraces) add(id pcommon.TraceID, until, now time.Time) {
	for _, nanos := range f.until.put(maphash.Comparable(f.seed, id), until.UnixNano()) {
		// One sender's clock must not put every trace to come in doubt.
		if t := time.Unix(0, nanos); t.After(f.horizon) && !t.After(now) {
			f.horizon = t
		}
	}
}

// take returns the time up to which spans of a trace may have been forgotten, or
// zero. Began is the start of the span that brings the trace up.
func (f *forgottenTraces) take(id pcommon.TraceID, began time.Time) time.Time {
	if nanos, found := f.until.take(maphash.Comparable(f.seed, id)); found {
		return time.Unix(0, nanos)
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
