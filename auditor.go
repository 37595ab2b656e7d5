package genaiguard

import (
	"hash/maphash"
	"math"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard/internal/spanfacts"
)

// Auditor is [Audit] for spans that are too many to keep, or that arrive over
// time. It is safe for concurrent use.
type Auditor struct {
	config  *config
	metrics func() *metrics
	created time.Time
	replays sync.Pool
	labels  labels
}

// NewAuditor returns an Auditor, or the error of each option that makes no sense.
func NewAuditor(opts ...Option) (*Auditor, error) {
	c, err := newConfig(opts)
	if err != nil {
		return nil, err
	}
	return newAuditor(c), nil
}

func newAuditor(c *config) *Auditor {
	a := &Auditor{config: c, created: time.Now(), metrics: sync.OnceValue(func() *metrics { return newMetrics(c) })}
	a.labels.seed = maphash.MakeSeed()
	a.replays.New = func() any { return newReplay(c) }
	return a
}

// nanosOf is UnixNano by the monotonic clock, where the time has it. By the wall
// clock a child can seem to begin after a parent that it is part of has ended.
func (a *Auditor) nanosOf(at time.Time) int64 { return a.created.UnixNano() + int64(at.Sub(a.created)) }

// Trace gathers the finished spans of one trace. It keeps a few facts about each
// and none of their content. It is not safe for concurrent use.
type Trace struct {
	auditor *Auditor
	id      trace.TraceID
	stored  packedEntries
	// forgotUntil is set once spans that began before it may be missing.
	forgotUntil instant
	// settledIDs is the sorted ids of the spans that have left, kept while a late
	// span could join a part of the trace to a carrier that has left without it.
	settledIDs []uint64
	hasGenAI   bool
}

// NewTrace returns an empty trace.
func (a *Auditor) NewTrace(id trace.TraceID) *Trace { return &Trace{auditor: a, id: id} }

// Len returns the number of spans whose facts are kept.
func (t *Trace) Len() int { return int(t.stored.count) }

// Add reads a span; the caller may reuse its slices afterwards. It reports
// whether the span needs a verdict, and so must wait for [Trace.Settle].
//
// A root waits for its summary only if the trace has shown a GenAI span. So of
// spans that arrive together, add the roots last.
func (t *Trace) Add(s Span) (waits bool) {
	var facts spanfacts.Facts
	var f *spanfacts.Facts
	e := entry{id: spanKey(s.SpanID), parent: spanKey(s.ParentID), start: s.Start.UnixNano(), end: s.End.UnixNano()}
	if s.sdk != nil {
		e.start, e.end = t.auditor.nanosOf(s.Start), t.auditor.nanosOf(s.End)
	}
	if e.end < e.start {
		e.end = math.MaxInt64 // not known, so no call began after it
	}
	if spanfacts.Relevant(s.Attributes) {
		f, t.hasGenAI = &facts, true
		readFinished(f, &s)
		waits = !f.Usage.IsZero() || f.Role == spanfacts.Tool && f.ID != "" || f.Rare != nil && f.Rare.InvalidKey != ""
		waits = waits || f.Role == spanfacts.Model && t.stored.settled > 0 // it may be a gap in a total that has left
		c := t.auditor.config
		e.set(traitEchoes, s.RemoteUsage || c.remoteUsage != nil && s.sdk != nil && !f.Usage.IsZero() && c.isRemoteEcho(s.sdk))
	}
	e.kind = parentageOf(e.parent, s.RemoteParent || earlierSummary(&facts) != noSummary)
	_, mayBridge := slices.BinarySearch(t.settledIDs, e.parent)
	waits = waits || mayBridge || e.kind != localParent && t.hasGenAI

	e.set(traitWaits, waits)
	e.set(traitUnsampled, s.Unsampled)
	e.set(traitIncomplete, s.Incomplete)
	e.label = t.auditor.labels.share(label{s.Name, s.Scope, facts.Model, facts.Subject})
	t.stored.add(&e, f)
	return waits
}

func readFinished(f *spanfacts.Facts, s *Span) {
	replies := f.Read(s.Name, s.Attributes)
	if f.Failed = f.Failed || s.Failed; f.Role == spanfacts.Model {
		if f.ReadRequests(s.Attributes, replies, s.Events); s.Dropped {
			f.Requests.NoteDropped()
		}
	}
}

// Settle judges the waiting spans, knowing that more may come. It returns one
// Edit for each call of Add that returned true since the last Settle, in order.
//
// Spans that have left keep their verdicts: a late parent is judged against them,
// and a late child gives up what its ancestor left with. Early says that the
// caller could not wait until the trace was quiet, so usage is flagged ambiguous
// and ids are not accused.
//
// Settle records metrics and calls the violation handler. It takes time in
// proportion to Len.
func (t *Trace) Settle(early bool) []Edit {
	c, metrics := t.auditor.config, t.auditor.metrics()
	p := t.auditor.replays.Get().(*replay)
	defer t.auditor.release(p)
	if p.run(t, arrivingSpans, early); t.stored.settled > 0 {
		p.doubtLatecomers()
	}

	edits := make([]Edit, 0, p.waiting)
	for i := range p.entries {
		if !p.entries[i].is(traitWaits) {
			continue
		}
		first := p.spans[i].first
		r := p.spans[first].record
		if r == nil {
			edits = append(edits, Edit{TraceID: t.id, SpanID: spanID(p.entries[i].id)})
		} else {
			edits = append(edits, r.edit(c, t.id))
		}
		if int(first) == i {
			metrics.count(r, c)
			t.callHandler(r)
		}
	}
	t.remember(p)
	return edits
}

func (t *Trace) callHandler(r *record) {
	if c := t.auditor.config; c.handler != nil {
		for rule := range r.reportedRules(c).all {
			c.callHandler(r.violation(rule, c, t.id))
		}
	}
}

// remember stores the verdicts of a round, and drops repeated spans.
func (t *Trace) remember(p *replay) {
	stored, repeats := &t.stored, len(p.ends) < len(p.entries)
	if repeats {
		*stored = packedEntries{}
	}
	stored.verdicts, t.settledIDs = stored.verdicts[:0], t.settledIDs[:0]
	hasCarrier, place := false, int32(0)
	for i := range p.entries {
		if int(p.spans[i].first) != i {
			continue
		}
		if e := &p.entries[i]; repeats {
			stored.add(e, e.facts)
		}
		if r := p.spans[i].record; r != nil {
			hasCarrier = hasCarrier || r.isCarrier()
			if r.broken&^(toolIDRules&t.auditor.config.rulesBy[Ignore]) != 0 || r.summary != noSummary || r.keep != r.Usage || r.credit != r.Usage {
				stored.verdicts = append(stored.verdicts, storedVerdict{place, r.verdict})
			}
		}
		place++
	}
	stored.settled = stored.count
	if hasCarrier && p.dangling {
		for _, i := range p.ends {
			t.settledIDs = append(t.settledIDs, p.entries[i].id)
		}
		slices.Sort(t.settledIDs)
	}
}

// Forget drops the facts of the spans that have left. Call it also on a new Trace
// that replaces a discarded one. From then on, usage on a span that began by
// until is flagged ambiguous, and an id that does not join is unverified.
func (t *Trace) Forget(until time.Time) {
	var all unpackedEntries
	all.unpack(&t.stored)
	t.stored = packedEntries{}
	for i := range all.entries {
		if e := &all.entries[i]; e.is(traitWaits) {
			t.stored.add(e, e.facts)
		}
	}
	t.forgotUntil = instant{max(until.UnixNano(), t.forgotUntil.nanos), 1}
	t.settledIDs, t.hasGenAI = nil, true
}

func (a *Auditor) release(p *replay) {
	if len(p.spans) <= maxReusedSpans {
		p.reset()
		a.replays.Put(p)
	}
}

// ReadsAttribute reports whether the rules read or move the attribute with this
// key. A reader of traces may drop the others before it calls [Trace.Add].
func (a *Auditor) ReadsAttribute(key string) bool { return spanfacts.Reads(key) }

// ReadsEvent reports whether the rules read span events with this name.
func (a *Auditor) ReadsEvent(name string) bool { return spanfacts.ReadsEvent(name) }
