package genaiguardprocessor

import (
	"cmp"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/collector/genaiguardprocessor/pdataspan"
	"github.com/genaiguard/genaiguard/internal/list"
)

// maxTraceSpans limits the facts of one trace. Settling costs time in proportion
// to them, and an endless trace must not displace all the others.
const maxTraceSpans = 100_000

// traceOverhead is the memory that a trace takes besides its spans, in spans.
const traceOverhead = 2

// reason is why spans were released or a trace was forgotten.
type reason uint8

const (
	quiet reason = iota
	neverQuiet
	bufferFull
	memoryFull
	traceTooLarge
	expired
	shuttingDown
	reasonCount
)

var reasonNames = [reasonCount]string{"quiet", "never_quiet", "buffer_full", "memory_full", "trace_too_large", "expired", "shutdown"}

// isLimit reports whether spans that leave for this reason are judged as early.
// Those of a busy trace have had their wait, and every long run would be flagged.
// At shutdown a parent must not keep tokens for children that this instance will
// never see: the next one would count them again.
func (r reason) isLimit() bool { return r == bufferFull || r == memoryFull || r == traceTooLarge }

// tracker groups spans by trace and decides when they are judged and when their
// facts are dropped. It is not safe for concurrent use.
type tracker struct {
	config    *Config
	auditor   *genaiguard.Auditor
	converter pdataspan.Converter
	buffer    *buffer

	traces map[pcommon.TraceID]*traceState
	// A trace is in waiting if it has spans to settle, and otherwise in settled.
	waiting, settled list.List[traceState]
	spareLists       [][]heldSpan // emptied, for traceState.waiting
	tooLarge         []pcommon.TraceID
	rememberedSpans  int
	links            links
	forgotten        forgottenTraces

	releasedSpans, forgottenTraces [reasonCount]int64
}

func newTracker(config *Config, auditor *genaiguard.Auditor, buffer *buffer) *tracker {
	return &tracker{
		config:    config,
		auditor:   auditor,
		buffer:    buffer,
		traces:    map[pcommon.TraceID]*traceState{},
		links:     newLinks(config.MaxRememberedLinks),
		forgotten: newForgottenTraces(maxForgottenTraces, time.Now()),
	}
}

func (k *tracker) open(id pcommon.TraceID, began time.Time) *traceState {
	t := &traceState{id: id, facts: k.auditor.NewTrace(trace.TraceID(id)), until: k.forgotten.take(id, began)}
	if !t.until.IsZero() {
		t.facts.Forget(t.until)
	}
	t.link.Item, k.traces[id] = t, t
	return t
}

// add gives s to its trace. If s must wait, the caller then calls hold.
func (k *tracker) add(t *traceState, s *genaiguard.Span, now time.Time) (mustWait bool) {
	if t.hadRound {
		t.hadRound = false
		t.judge()
		// Judging has dropped the spans that came twice.
		k.rememberedSpans, t.spans = k.rememberedSpans-t.spans+t.facts.Len(), t.facts.Len()
	}
	k.restoreAncestors(t, pcommon.SpanID(s.ParentID), now)
	k.touch(t, now)
	for _, at := range [...]time.Time{s.Start, s.End} {
		if at.After(t.until) {
			t.until = at
		}
	}
	s.Incomplete = k.forgotten.mayLackChildren(s.Start, s.End)
	return k.remember(t, s)
}

// restoreAncestors adds the spans above a new one that passed before the trace
// showed anything of GenAI.
func (k *tracker) restoreAncestors(t *traceState, id pcommon.SpanID, now time.Time) {
	for {
		parent, found := k.links.take(t.id, id)
		if !found {
			return
		}
		link := genaiguard.Span{TraceID: trace.TraceID(t.id), SpanID: trace.SpanID(id), ParentID: trace.SpanID(parent)}
		if k.remember(t, &link) {
			k.hold(t, heldSpan{}, now) // it has left, so its edit goes nowhere
		}
		id = parent
	}
}

func (k *tracker) remember(t *traceState, s *genaiguard.Span) (mustWait bool) {
	k.rememberedSpans++
	if t.spans++; t.spans == maxTraceSpans+1 {
		k.tooLarge = append(k.tooLarge, t.id)
	}
	return t.facts.Add(*s)
}

// touch restarts the trace's idle time, unless that would hold a span too long.
func (k *tracker) touch(t *traceState, now time.Time) {
	switch {
	case t.idleSince.Equal(now):
	case len(t.waiting) == 0:
		t.idleSince = now
		k.settled.MoveToBack(&t.link)
	case now.Sub(t.waitingSince) <= k.config.MaxWaitDuration-k.config.WaitDuration:
		t.idleSince = now
		k.waiting.MoveToBack(&t.link)
	default:
		t.restless = true
	}
}

func (k *tracker) hold(t *traceState, s heldSpan, now time.Time) {
	if len(t.waiting) == 0 {
		if last := len(k.spareLists) - 1; last >= 0 {
			t.waiting, k.spareLists = k.spareLists[last], k.spareLists[:last]
		}
		t.waitingSince, t.idleSince = now, now
		k.waiting.MoveToBack(&t.link)
	}
	t.waiting = append(t.waiting, s)
}

// advance settles and forgets the traces whose time has come.
func (k *tracker) advance(now time.Time) {
	for t := k.waiting.First(); t != nil && now.Sub(t.idleSince) >= k.config.WaitDuration; t = k.waiting.First() {
		if t.restless {
			k.settle(t, neverQuiet, now)
		} else {
			k.settle(t, quiet, now)
		}
	}
	for t := k.settled.First(); t != nil && now.Sub(t.idleSince) >= k.config.RememberDuration; t = k.settled.First() {
		k.forget(t, expired, now)
	}
}

// enforceLimits runs between batches, so that it never parts spans that came together.
func (k *tracker) enforceLimits(now time.Time) {
	for _, id := range k.tooLarge {
		if t := k.traces[id]; t != nil && t.spans > maxTraceSpans {
			k.forget(t, traceTooLarge, now)
		}
	}
	k.tooLarge = nil
	for k.buffer.waiting.exceeds(k.config.bufferLimit()) {
		k.settle(k.waiting.First(), bufferFull, now)
	}
	for k.remembered() > k.config.MaxRememberedSpans {
		k.forget(cmp.Or(k.settled.First(), k.waiting.First()), memoryFull, now)
	}
}

func (k *tracker) remembered() int { return k.rememberedSpans + traceOverhead*len(k.traces) }

func (k *tracker) settleAll(now time.Time) {
	k.advance(now)
	for k.waiting.First() != nil {
		k.settle(k.waiting.First(), shuttingDown, now)
	}
}

func (k *tracker) settle(t *traceState, why reason, now time.Time) {
	round := t.closeRound(why.isLimit())
	for i, s := range t.waiting {
		if s.origin != nil && s.origin.request.outcome != refused {
			k.buffer.release(settledSpan{s, round, i})
			k.releasedSpans[why]++
		}
	}
	const maxSpareLists, maxSpareLength = 4096, 64
	if len(k.spareLists) < maxSpareLists && cap(t.waiting) <= maxSpareLength {
		clear(t.waiting)
		k.spareLists = append(k.spareLists, t.waiting[:0])
	}
	t.waiting, t.restless, t.idleSince = nil, false, now
	k.settled.MoveToBack(&t.link)
}

func (k *tracker) forget(t *traceState, why reason, now time.Time) {
	if len(t.waiting) > 0 {
		k.settle(t, why, now)
	}
	t.judge()
	t.facts = nil // spans that await delivery still point to t
	t.link.Remove()
	delete(k.traces, t.id)
	k.rememberedSpans -= t.spans
	k.forgottenTraces[why]++
	// A span that began at the very time on a forgotten one is in doubt too.
	k.forgotten.add(t.id, t.until.Add(time.Nanosecond), now)
}
