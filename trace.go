package genaiguard

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"sync"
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
	hasGenAI       bool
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
// spans that arrive together, add the roots last.
func (t *Trace) Add(s Span) (waits bool) {
	a, c := t.auditor, t.auditor.config
	e := entry{
		id: spanKey(s.SpanID), parent: spanKey(s.ParentID), name: s.Name, start: s.Start.UnixNano(), end: s.End.UnixNano(),
		remoteParent: s.RemoteParent && s.ParentID.IsValid(), incomplete: s.Incomplete,
	}
	if s.sdk != nil {
		e.start, e.end = a.clock.nanosOf(s.Start), a.clock.nanosOf(s.End)
	}
	if e.end < e.start {
		e.end = math.MaxInt64 // not known, so no call began after it
	}
	room := scratchPool.Get().(*scratch)
	defer scratchPool.Put(room)
	if a.mayBeGenAI(&s) || e.isRoot() {
		read := &room.span
		defer read.clear()
		genAI := a.read(&read.reported, &s)
		// Only a root has had a summary, whatever its flags say.
		e.remoteParent = e.remoteParent || e.parent != 0 && read.Earlier != nil && read.Earlier.Accounting != ""
		if genAI {
			t.hasGenAI, t.firstStart = true, min(t.firstStart, e.start)
		}
		if read.Role == spanfacts.Model && !read.hadCounts() && read.hasLongID() {
			t.silentUntil = max(t.silentUntil, e.end)
		}
		if genAI || e.isRoot() {
			read.sampled, read.process = !s.Unsampled, a.processOf(s.Resource)
			e.span, e.waits = read, read.needsVerdict() || e.isRoot() && t.hasGenAI
			read.remoteEcho = s.RemoteUsage || c.remoteUsage != nil && s.sdk != nil && read.isCarrier() && c.isRemoteEcho(s.sdk)
		}
		if e.waits {
			read.labels = labelsOf(c.metricKeys, s.Attributes, s.Resource)
			t.waiting++
		}
	}
	writer := packed.Writer(room.bytes[:0])
	e.code(&writer, nil)
	room.bytes = writer.Written()
	t.makeRoom(len(room.bytes))
	t.facts.Write(room.bytes)
	t.spans++
	return e.waits
}

// scratch is where a span is read and packed.
type scratch struct {
	span  span
	bytes []byte
}

var scratchPool = sync.Pool{New: func() any { return new(scratch) }}

// makeRoom grows the facts by a quarter. Callers keep millions of traces, so doubling
// would waste too much.
func (t *Trace) makeRoom(more int) {
	if kept := t.facts.String(); len(kept)+more > t.facts.Cap() {
		size := len(kept) + more
		t.facts.Reset()
		t.facts.Grow(size + max(size/4, 128))
		t.facts.WriteString(kept)
	}
}

// unpack returns the trace as a tree, which the caller must hand to release.
func (t *Trace) unpack(recents *recentReplies, mayGrow bool) (*finishedTrace, error) {
	f := t.auditor.unpacked.Get().(*finishedTrace)
	f.id, f.recents, f.mayGrow = t.id, recents, mayGrow
	if err := f.unpack(t.facts.String(), t.forgottenUntil); err != nil || !mayGrow {
		return f, err
	}
	return f, f.restore(t.verdicts)
}

func (a *Auditor) release(f *finishedTrace) {
	const maxReusedSpans = 4096
	if len(f.entries) <= maxReusedSpans {
		f.clear()
		f.recents = nil
		a.unpacked.Put(f)
	}
}

// Settle judges the waiting spans, knowing that more may come. It returns one
// Edit for each call of Add that returned true and has had none, in order.
//
// Spans that have left keep their verdicts: a late parent is judged against them,
// and a late child gives up what its ancestor left with. Early says that the
// caller could not wait until the trace was quiet, so usage is flagged ambiguous
// and ids are not accused.
//
// Settle records metrics and calls the violation handler. It takes time in
// proportion to Len.
func (t *Trace) Settle(early bool) []Edit {
	if early {
		return t.settle(cutShort)
	}
	return t.settle(over)
}

// SettleReady is [Trace.Settle] for only the spans that need wait no longer. The
// edits are in the order of Add, and name their spans.
//
// Those are the model calls, the spans that others explain exactly, and the ids
// that join. If the trace has been quiet, it is all but the spans whose verdict may
// depend on a parent that is known to be missing.
func (t *Trace) SettleReady(isQuiet bool) []Edit {
	if isQuiet {
		return t.settle(quiet)
	}
	return t.settle(justArrived)
}

func (t *Trace) settle(p patience) (edits []Edit) {
	if t.waiting == 0 {
		return nil
	}
	a := t.auditor
	f, _ := t.unpack(a.recents, true) // only Restore brings bytes from outside
	defer a.release(f)
	leaving := f.settle(p)
	for _, n := range leaving {
		n.Data.awaited = true
		a.announce(&n.Data.span.outcome, t.id)
	}

	edits = make([]Edit, 0, len(leaving))
	answered := func(e *entry) bool { s := f.entries[e.first].span; return !e.waits || s == nil || s.left }
	for i := range f.entries {
		e := &f.entries[i]
		if !e.waits || !answered(e) || e.first == i && !e.node.Data.awaited {
			continue
		}
		if s := f.entries[e.first].span; s != nil {
			edits = append(edits, s.edit(a.config, t.id))
		} else {
			edits = append(edits, Edit{TraceID: t.id, SpanID: spanID(e.id)})
		}
	}
	t.waiting -= int64(len(edits))
	if t.verdicts = append(t.verdicts[:0], f.packVerdicts()...); len(f.byEnd) < len(f.entries) {
		t.keepOnly(f, func(i int, e *entry) bool { return e.first == i || !answered(e) })
	}
	return edits
}

func (a *Auditor) announce(o *outcome, traceID trace.TraceID) {
	a.metrics().count(o)
	if c := a.config; c.handler != nil {
		for rule := range o.reportedRules(c).all {
			c.callHandler(o.violation(rule, c.action(rule), c.prefix, traceID))
		}
	}
}

func (t *Trace) keepOnly(f *finishedTrace, keeps func(int, *entry) bool) {
	t.facts, t.spans = strings.Builder{}, 0
	for i := range f.entries {
		if e := &f.entries[i]; keeps(i, e) {
			t.makeRoom(len(e.packed))
			t.facts.WriteString(e.packed)
			t.spans++
		}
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

// AppendBinary appends all that t knows, in a versioned form that [Auditor.Restore]
// reads in this release and in later ones.
func (t *Trace) AppendBinary(buffer []byte) ([]byte, error) {
	c := packed.Writer(append(buffer, storedVersion))
	facts := t.facts.String()
	t.code(&c, &facts)
	return c.Written(), nil
}

func (t *Trace) code(c *packed.Codec, facts *string) {
	c.Bytes(t.id[:])
	c.Bools(&t.hasGenAI)
	c.Ints(&t.spans, &t.waiting, &t.firstStart, &t.forgottenUntil)
	c.Strings(facts)
	packed.Len(c, &t.verdicts)
	c.Bytes(t.verdicts)
}

// Restore returns the trace that [Trace.AppendBinary] wrote. The replies that had
// left it count as recent again.
func (a *Auditor) Restore(data []byte) (*Trace, error) {
	if len(data) == 0 || data[0] != storedVersion {
		return nil, fmt.Errorf("genaiguard: the stored trace is damaged, or not of version %d", storedVersion)
	}
	t, c := &Trace{auditor: a}, packed.Reader(string(data[1:]))
	var facts string
	t.code(&c, &facts)
	t.facts.WriteString(facts)
	f, err := t.unpack(a.recents, true)
	if err = cmp.Or(c.Err(), err); err != nil {
		return nil, fmt.Errorf("genaiguard: cannot restore a trace: %w", err)
	}
	f.rememberReplies()
	a.release(f)
	return t, nil
}
