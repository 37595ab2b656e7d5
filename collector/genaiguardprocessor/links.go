package genaiguardprocessor

import (
	"hash/maphash"

	"go.opentelemetry.io/collector/pdata/pcommon"
)

// links remembers the parent ids of spans whose trace showed nothing of GenAI
// when they passed. Such a span may yet prove to be the HTTP hop between a tool
// and a remote agent. Kept apart, no amount of them displaces a GenAI trace.
type links struct {
	seed    maphash.Seed
	parents recent[[8]byte] // by hash of the trace and span ids
}

func newLinks(limit int) links {
	return links{seed: maphash.MakeSeed(), parents: newRecent[[8]byte](limit)}
}

func (l *links) add(trace pcommon.TraceID, span, parent pcommon.SpanID) {
	l.parents.put(l.key(trace, span), parent)
}

// take forgets a span and returns its parent id.
func (l *links) take(trace pcommon.TraceID, span pcommon.SpanID) (parent pcommon.SpanID, found bool) {
	if span.IsEmpty() || l.parents.len() == 0 {
		return parent, false
	}
	return l.parents.take(l.key(trace, span))
}

func (l *links) key(trace pcommon.TraceID, span pcommon.SpanID) uint64 {
	type ids struct {
		trace pcommon.TraceID
		span  pcommon.SpanID
	}
	return maphash.Comparable(l.seed, ids{trace, span})
}
