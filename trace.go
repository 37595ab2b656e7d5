package genaiguard

import (
	"iter"
	"math"
	"strings"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard/internal/packed"
	"github.com/genaiguard/genaiguard/internal/spanfacts"
)

// Trace gathers the finished spans of one trace. It keeps a few facts about each
// and none of their content. It is not safe for concurrent use.
type Trace struct {
	auditor *Auditor
	id      trace.TraceID
	// facts has every span, and verdicts what Settle has said of them.
	facts          strings.Builder
	verdicts       []byte
	spans, waiting int64
	firstStart     int64 // of a GenAI span
	// silentUntil is the last end of a model call without counts, which another
	// trace may have under its response id.
	silentUntil int64
	// forgottenUntil is set once spans that began before it may be missing.
	forgottenUntil int64
	// unsettled counts the spans that were added since the rules last looked.
	unsettled int32
	hasGenAI  bool
}

// NewTrace returns an empty trace.
func (a *Auditor) NewTrace(id trace.TraceID) *Trace {
	return &Trace{auditor: a, id: id, firstStart: math.MaxInt64}
}

// Len returns the number of spans whose facts are kept.
func (t *Trace) Len() int { return int(t.spans) }

// Size returns about how many bytes t takes.
func (t *Trace) Size() int { return t.facts.Cap() + cap(t.verdicts) + 128 }

// Add reads a span; the caller may reuse its slices afterwards. It reports
// whether the span needs a verdict, and so must wait for [Trace.Settle].
//
// A root waits for its summary only if the trace has shown a GenAI span. So of
// spans that arrive together, add the roots last, or use [Trace.AddAll].
func (t *Trace) Add(s Span) (waits bool) {
	room := t.auditor.workspace()
	defer t.auditor.release(room)
	t.read(&s, room)
	t.pack(room)
	return room.arrived[0].waits
}

// AddAll is [Trace.Add] for spans that arrive together, in any order. It takes less
// time and memory, and returns what Add would have for each.
func (t *Trace) AddAll(spans iter.Seq[Span]) (waits []bool) {
	room := t.auditor.workspace()
	defer t.auditor.release(room)
	return t.addAll(spans, room)
}

func (t *Trace) addAll(spans iter.Seq[Span], room *finishedTrace) (waits []bool) {
	for s := range spans {
		t.read(&s, room)
	}
	t.pack(room)
	waits = make([]bool, len(room.arrived))
	for i := range waits {
		waits[i] = room.arrived[i].waits
	}
	return waits
}

// read adds s to the entries that have arrived in a workspace.
func (t *Trace) read(s *Span, room *finishedTrace) {
	a, c := t.auditor, t.auditor.config
	room.arrived = append(room.arrived, entry{})
	e := &room.arrived[len(room.arrived)-1]
	e.id, e.parent, e.name, e.start, e.end = spanKey(s.SpanID), spanKey(s.ParentID), s.Name, s.Start.UnixNano(), s.End.UnixNano()
	e.remoteParent, e.incomplete = s.RemoteParent && e.parent != 0, s.Incomplete
	if s.sdk != nil {
		e.start, e.end = a.clock.nanosOf(s.Start), a.clock.nanosOf(s.End)
	}
	if e.end < e.start {
		e.end = math.MaxInt64 // not known, so no call began after it
	}
	if !a.mayBeGenAI(s) && !e.isRoot() {
		return
	}
	read := room.newSpan()
	genAI := a.read(&read.reported, s)
	// Only a root has had a summary, whatever its flags say.
	e.remoteParent = e.remoteParent || e.parent != 0 && read.Earlier != nil && read.Earlier.Accounting != ""
	if !genAI && !e.isRoot() {
		return
	}
	if genAI {
		t.hasGenAI, t.firstStart = true, min(t.firstStart, e.start)
	}
	if read.Role == spanfacts.Model && !read.hadCounts() && read.hasLongID() {
		t.silentUntil = max(t.silentUntil, e.end)
	}
	e.span, read.sampled, read.process = read, !s.Unsampled, a.processOf(s.Resource)
	read.remoteEcho = s.RemoteUsage || c.remoteUsage != nil && s.sdk != nil && read.isCarrier() && c.isRemoteEcho(s.sdk)
	read.labels = labelsOf(c.metricKeys, s.Attributes, s.Resource)
}

// pack decides which of the entries that have arrived must wait, and adds them all to the facts.
func (t *Trace) pack(room *finishedTrace) {
	writer := packed.Writer(room.bytes[:0])
	for i := range room.arrived {
		e, before := &room.arrived[i], len(writer.Written())
		if e.waits = e.span != nil && (e.span.needsVerdict() || e.isRoot() && t.hasGenAI); e.waits {
			t.waiting++
		} else if e.span != nil {
			e.span.labels = nil
		}
		e.code(&writer, nil)
		e.size = len(writer.Written()) - before
	}
	room.bytes = writer.Written()
	t.makeRoom(len(room.bytes))
	t.facts.Write(room.bytes)
	t.spans, t.unsettled = t.spans+int64(len(room.arrived)), t.unsettled+int32(len(room.arrived))
}

// makeRoom grows the facts by a quarter. Callers keep millions of traces, so doubling
// would waste too much.
func (t *Trace) makeRoom(more int) {
	if kept := t.facts.String(); len(kept)+more > t.facts.Cap() {
		t.facts.Reset()
		t.facts.Grow(len(kept) + max(more, len(kept)/4, 192))
		t.facts.WriteString(kept)
	}
}

// unpack returns the trace as a tree, which the caller must hand to release.
func (t *Trace) unpack(recents *recentReplies, mayGrow bool) (*finishedTrace, error) {
	f := t.auditor.workspace()
	return f, t.unpackInto(f, t.facts.String(), recents, mayGrow)
}

// unpackInto takes the facts of the spans that came before those which have arrived in f.
func (t *Trace) unpackInto(f *finishedTrace, facts string, recents *recentReplies, mayGrow bool) error {
	f.id, f.recents, f.mayGrow = t.id, recents, mayGrow
	if err := f.unpack(facts, t.forgottenUntil); err != nil || !mayGrow {
		return err
	}
	return f.restore(t.verdicts)
}

func (t *Trace) keepOnly(f *finishedTrace, keeps func(int, *entry) bool) {
	facts := t.facts.String()
	t.facts, t.spans = strings.Builder{}, 0
	for i := range f.entries {
		e := &f.entries[i]
		if keeps(i, e) {
			t.makeRoom(e.size)
			t.facts.WriteString(facts[:e.size])
			t.spans++
		}
		facts = facts[e.size:]
	}
}

// Forget drops the facts of the spans that have left. Call it also on a new Trace
// that replaces a discarded one. From then on, usage on a span that began by
// until is flagged ambiguous, and an id that does not join is unverified.
func (t *Trace) Forget(until time.Time) {
	f, _ := t.unpack(t.auditor.recents, true) // only Restore brings bytes from outside
	defer t.auditor.release(f)
	t.keepOnly(f, func(i int, e *entry) bool { return e.waits && (e.first != i || !e.span.left) })
	t.verdicts, t.hasGenAI, t.forgottenUntil = nil, true, max(until.UnixNano(), t.forgottenUntil, 1)
}
