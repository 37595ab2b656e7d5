package genaiguardprocessor

import (
	"hash/maphash"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
)

// maxForgottenTraces bounds the record of forgotten traces, at some 20 MB.
const maxForgottenTraces = 800_000

// forgottenTraces recognises a trace whose facts were dropped, so that its later
// spans are flagged instead of being judged as if nothing had come before.
type forgottenTraces struct {
	seed  maphash.Seed
	until recent[int64] // Unix nanoseconds, by hash of the trace id
	// horizon is the latest time of any trace that has left this record too. A
	// span that began before it could belong to one of those.
	horizon time.Time
}

func newForgottenTraces(limit int) forgottenTraces {
	return forgottenTraces{seed: maphash.MakeSeed(), until: newRecent[int64](limit)}
}

func (f *forgottenTraces) add(id pcommon.TraceID, until, now time.Time) {
	for _, nanos := range f.until.put(maphash.Comparable(f.seed, id), until.UnixNano()) {
		// One sender's clock must not put every trace to come in doubt.
		if t := time.Unix(0, nanos); t.After(f.horizon) && !t.After(now) {
			f.horizon = t
		}
	}
}

// take returns the time up to which spans of the trace may have been forgotten,
// or zero.
func (f *forgottenTraces) take(id pcommon.TraceID) time.Time {
	if nanos, found := f.until.take(maphash.Comparable(f.seed, id)); found {
		return time.Unix(0, nanos)
	}
	return f.horizon
}
