package genaiguard

import (
	"bytes"
	"cmp"
	"fmt"
	"hash/fnv"
	"iter"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard/internal/packed"
	"github.com/genaiguard/genaiguard/internal/spanfacts"
)

// Auditor is [Audit] for spans that are too many to keep, or that arrive over
// time. It is safe for concurrent use.
type Auditor struct {
	config  *config
	clock   clock
	metrics func() *metrics
	// recents is for Settle.
	recents     *recentReplies
	unpacked    sync.Pool
	lastProcess atomic.Pointer[process]
}

type process struct {
	resource *resource.Resource
	id       uint64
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
	a := &Auditor{config: c, clock: newClock(), recents: newBoundedReplies()}
	a.metrics = sync.OnceValue(func() *metrics { return newMetrics(c) })
	a.unpacked.New = func() any { return &finishedTrace{traceTree: traceTree{config: c, lists: new(lists)}} }
	return a
}

// ReadsAttribute reports whether the guard reads or moves the attribute with this
// key. A reader of traces may drop the others before it calls [Trace.Add].
func (a *Auditor) ReadsAttribute(key string) bool {
	c := a.config
	return c.table.Reads(key) || strings.HasPrefix(key, c.prefix) || slices.Contains(c.metricKeys, attribute.Key(key))
}

// AggregatePrefix returns the prefix under which the guard puts what it moves.
func (a *Auditor) AggregatePrefix() string { return a.config.prefix }

// ReadsEvent reports whether the guard reads span events with this name.
func (a *Auditor) ReadsEvent(name string) bool { return spanfacts.ReadsEvent(name) }

// ReadsFigure reports whether a count or a cost is read from the attribute with this
// key, on the spans of an instrumentation scope.
func (a *Auditor) ReadsFigure(scope, key string) bool {
	return a.config.table.ReadsFigure(key, spanfacts.Scope{Name: scope})
}

// IsGenAI reports whether a span has anything that the rules bear on.
func (a *Auditor) IsGenAI(s Span) bool { return a.mayBeGenAI(&s) && a.read(new(reported), &s) }

func (a *Auditor) mayBeGenAI(s *Span) bool { return s.Dropped || a.config.table.Relevant(s.Attributes) }

func (a *Auditor) read(r *reported, s *Span) (genAI bool) {
	source := spanfacts.Source{Name: s.Name, Scope: spanfacts.Scope{Name: s.Scope, Version: s.ScopeVersion}, Attributes: s.Attributes, Dropped: s.Dropped}
	if genAI = r.read(a.config, &source); r.Role == spanfacts.Model {
		a.config.table.ReadCall(&r.Facts, &source, s.Events, s.Failed)
	}
	return genAI
}

// processOf returns a number that is the same for equal resources, in any run.
func (a *Auditor) processOf(r *resource.Resource) uint64 {
	last := a.lastProcess.Load()
	if last == nil || last.resource != r {
		hash := fnv.New64a()
		_, _ = hash.Write([]byte(r.Encoded(attribute.DefaultEncoder()))) // a hash never fails
		last = &process{r, hash.Sum64()}
		a.lastProcess.Store(last)
	}
	return last.id
}

// Trace gathers the finished spans of one trace. It keeps a few facts about each
// and none of their content. It is not safe for concurrent use.
type Trace struct {
	auditor *Auditor
	id      trace.TraceID
	// facts has every span, and verdicts what Settle has said of them.
	facts, verdicts []byte
	spans, waiting  int64
	firstStart      int64 // of a GenAI span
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
func (t *Trace) Size() int { return cap(t.facts) + cap(t.verdicts) + 128 }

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
	if a.mayBeGenAI(&s) || e.isRoot() {
		read := spanPool.Get().(*span)
		defer read.free()
		genAI := a.read(&read.reported, &s)
		// Only a root has had a summary, whatever its flags say.
		e.remoteParent = e.remoteParent || e.parent != 0 && read.Earlier != nil && read.Earlier.Accounting != ""
		if genAI {
			t.hasGenAI, t.firstStart = true, min(t.firstStart, e.start)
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
	writer := packed.Writer(t.facts)
	e.code(&writer, nil)
	t.facts = writer.Written()
	t.spans++
	return e.waits
}

// unpack returns the trace as a tree, which the caller must hand to release.
func (t *Trace) unpack(recents *recentReplies, mayGrow bool) (*finishedTrace, error) {
	f := t.auditor.unpacked.Get().(*finishedTrace)
	f.id, f.recents, f.mayGrow = t.id, recents, mayGrow
	if err := f.unpack(t.facts, t.forgottenUntil); err != nil || !mayGrow {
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

// Report judges all that was added as one finished trace, with no regard to any
// other. It calls the violation handler, and does not change t.
func (t *Trace) Report() TraceReport { return t.report(newSortedReplies()) }

// Reports judges finished traces as one body, in which a reply counts once even if
// several traces have it. It yields them in the order of their first GenAI spans,
// and sets each element of traces to nil as it goes, to free its memory.
func (a *Auditor) Reports(traces []*Trace) iter.Seq[TraceReport] {
	return func(yield func(TraceReport) bool) {
		slices.SortFunc(traces, func(x, y *Trace) int {
			if x.firstStart != y.firstStart {
				return cmp.Compare(x.firstStart, y.firstStart)
			}
			return bytes.Compare(x.id[:], y.id[:])
		})
		recents := newSortedReplies()
		for i, t := range traces {
			if traces[i] = nil; !yield(t.report(recents)) {
				return
			}
		}
	}
}

func (t *Trace) report(recents *recentReplies) TraceReport {
	f, _ := t.unpack(recents, false) // only Restore brings bytes from outside
	defer t.auditor.release(f)
	f.settle(over)
	report := f.report()
	if c := t.auditor.config; c.handler != nil {
		for _, v := range report.Violations {
			c.callHandler(v)
		}
	}
	return report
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
	if t.verdicts = f.packVerdicts(t.verdicts[:0]); len(f.byEnd) < len(f.entries) {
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
	t.facts, t.spans = nil, 0
	for i := range f.entries {
		if e := &f.entries[i]; keeps(i, e) {
			t.facts, t.spans = append(t.facts, e.packed...), t.spans+1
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
	t.code(&c)
	return c.Written(), nil
}

func (t *Trace) code(c *packed.Codec) {
	c.Bytes(t.id[:])
	c.Bools(&t.hasGenAI)
	c.Ints(&t.spans, &t.waiting, &t.firstStart, &t.forgottenUntil)
	for _, part := range [...]*[]byte{&t.facts, &t.verdicts} {
		packed.Len(c, part)
		c.Bytes(*part)
	}
}

// Restore returns the trace that [Trace.AppendBinary] wrote. The replies that had
// left it count as recent again.
func (a *Auditor) Restore(data []byte) (*Trace, error) {
	if len(data) == 0 || data[0] != storedVersion {
		return nil, fmt.Errorf("genaiguard: the stored trace is damaged, or not of version %d", storedVersion)
	}
	t, c := &Trace{auditor: a}, packed.Reader(string(data[1:]))
	t.code(&c)
	f, err := t.unpack(a.recents, true)
	if err = cmp.Or(c.Err(), err); err != nil {
		return nil, fmt.Errorf("genaiguard: cannot restore a trace: %w", err)
	}
	f.rememberReplies()
	a.release(f)
	return t, nil
}
