package genaiguardprocessor

import (
	"cmp"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/collector/genaiguardprocessor/pdataspan"
)

// maxTraceSpans limits the facts of one trace. Settling costs time in proportion
// to them, and an endless trace must not displace all the others.
const maxTraceSpans = 100_000

// reason is why spans were released or a trace was forgotten.
type reason uint8

const (
	ready reason = iota
	quiet
	neverQuiet
	bufferFull
	memoryFull
	traceTooLarge
	expired
	shuttingDown
	reasonCount
)

var reasonNames = [reasonCount]string{"ready", "quiet", "never_quiet", "buffer_full", "memory_full", "trace_too_large", "expired", "shutdown"}

// tracker decides when a trace is judged and when it is forgotten. It is not safe
// for concurrent use.
type tracker struct {
	config    *Config
	auditor   *genaiguard.Auditor
	converter pdataspan.Converter
	memory    *memory
	buffer    *buffer

	releasedSpans, forgottenTraces [reasonCount]int64
}

func newTracker(config *Config, auditor *genaiguard.Auditor, store *store) *tracker {
	return &tracker{
		config: config, auditor: auditor, converter: pdataspan.Converter{Auditor: auditor},
		memory: newMemory(config, store), buffer: &buffer{store: store},
	}
}

func (k *tracker) stateOf(id pcommon.TraceID) *traceState {
	if t := k.memory.find(id); t != nil {
		return t
	}
	return &traceState{id: id}
}

// prepare tells s what the tracker knows of it, for the rules to read.
func (k *tracker) prepare(t *traceState, s *genaiguard.Span, identity spanIdentity) {
	began, ended := pcommon.NewTimestampFromTime(s.Start), pcommon.NewTimestampFromTime(s.End)
	s.SpanID, s.Incomplete = identity.ruleID(), began < t.horizon || k.memory.forgotten.ranAtStart(s.Start, s.End)
	t.latest = max(t.latest, began, ended)
}

func (k *tracker) startFacts(t *traceState, began pcommon.Timestamp) {
	forgotten := k.memory.forgotten
	t.facts, t.horizon = k.auditor.NewTrace(trace.TraceID(t.id)), forgotten.horizon
	if t.latest = forgotten.lostUntil(t.id, began); t.latest != 0 {
		t.facts.Forget(t.latest.AsTime())
	}
	for _, l := range t.links {
		if t.facts.Add(l.span(t.id)) {
			t.facts.Settle(false) // a root that has left must not be given a total later
		}
	}
	t.links = nil
}

// settle asks the rules, and releases the held spans that get a verdict.
func (k *tracker) settle(t *traceState, why reason) {
	var edits []genaiguard.Edit
	switch why {
	case quiet:
		edits = t.facts.SettleQuiet()
	case bufferFull, memoryFull, traceTooLarge:
		edits = t.facts.Settle(true)
	default:
		// The spans of a busy trace have had their wait, and every long run would be
		// flagged. At shutdown a parent must not keep tokens for children that this
		// instance will never see: the next one would count them again.
		edits = t.facts.Settle(false)
	}
	k.releaseSettled(t, edits, why)
	k.memory.update(t)
}

// releaseSettled releases the held spans that have an edit, and returns all the edits.
func (k *tracker) releaseSettled(t *traceState, edits []genaiguard.Edit, why reason) verdicts {
	v := verdicts{edits: edits}
	t.removeWaiting(func(s *heldSpan) bool {
		edit := v.of(s.spanIdentity)
		if edit != nil {
			k.release(s, edit)
			k.releasedSpans[why]++
		}
		return edit != nil
	})
	return v
}

func (k *tracker) release(s *heldSpan, edit *genaiguard.Edit) {
	edited := s.encoded
	if !edit.Empty() {
		span := s.span()
		k.converter.Apply(*edit, span)
		edited = encodeSpan(span)
	}
	k.buffer.settle(s, edited)
}

// advance settles and forgets the traces whose time has come.
func (k *tracker) advance(now time.Time) {
	c, m := k.config, k.memory
	for _, t := range m.waiting.traces.Values() {
		if !t.judgedQuiet && now.Sub(t.touched) >= c.WaitDuration {
			t.judgedQuiet = true
			k.settle(t, quiet)
		}
		if len(t.waiting) > 0 && now.Sub(t.waiting[0].since) >= max(c.MaxWaitDuration, c.WaitDuration) {
			k.settle(t, neverQuiet)
		}
	}
	for _, s := range [...]*shelf{m.settled, m.plain} {
		for t := s.oldest(); t != nil && now.Sub(t.touched) >= c.RememberDuration; t = s.oldest() {
			k.forget(t, expired, now)
		}
	}
}

// enforceLimits runs between batches, so that it never parts spans that came together.
func (k *tracker) enforceLimits(now time.Time) {
	c, m := k.config, k.memory
	for m.waiting.oldest() != nil && k.buffer.waiting().exceeds(c.bufferLimit()) {
		k.settle(m.waiting.oldest(), bufferFull)
	}
	for m.rememberedSpans() > c.MaxRememberedSpans {
		k.forget(cmp.Or(m.settled.oldest(), m.waiting.oldest()), memoryFull, now)
	}
	for m.plain.weight > c.MaxRememberedLinks {
		k.forget(m.plain.oldest(), memoryFull, now)
	}
}

func (k *tracker) settleAll(now time.Time) {
	k.advance(now)
	for _, t := range k.memory.waiting.traces.Values() {
		k.settle(t, shuttingDown)
	}
}

func (k *tracker) forget(t *traceState, why reason, now time.Time) {
	if len(t.waiting) > 0 {
		k.settle(t, why)
	}
	if t.facts != nil {
		k.forgottenTraces[why]++
	}
	k.memory.forget(t, now)
}

// lose discards a span that could not be delivered, so that a copy of it would be.
func (k *tracker) lose(s *heldSpan) {
	k.buffer.discard(s)
	if t := k.memory.find(s.traceID); t != nil {
		t.unsee(s.fingerprint)
		k.memory.update(t)
	}
}
