package genaiguard

import (
	"hash/fnv"
	"hash/maphash"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"

	"github.com/genaiguard/genaiguard/internal/spanfacts"
)

// Auditor is [Audit] for spans that are too many to keep, or that arrive over
// time. It is safe for concurrent use.
type Auditor struct {
	config  *config
	clock   clock
	metrics func() *metrics
	// recents is for Settle.
	recents    *recentReplies
	workspaces sync.Pool
	// processes has the resources of the last few batches, by the hash of their address.
	processes [64]atomic.Pointer[process]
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
	a.workspaces.New = func() any { return &finishedTrace{traceTree: traceTree{config: c, lists: new(lists)}} }
	return a
}

// workspace returns memory for work on one trace, which the caller must hand to release.
func (a *Auditor) workspace() *finishedTrace { return a.workspaces.Get().(*finishedTrace) }

func (a *Auditor) release(f *finishedTrace) {
	const maxReusedSpans = 4096
	if max(len(f.entries), len(f.arrived)) <= maxReusedSpans {
		f.clear()
		a.workspaces.Put(f)
	}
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
func (a *Auditor) IsGenAI(s Span) bool {
	source := s.source()
	return a.mayBeGenAI(&s) && new(reported).read(a.config, &source)
}

func (a *Auditor) mayBeGenAI(s *Span) bool { return s.Dropped || a.config.table.Relevant(s.Attributes) }

func (a *Auditor) read(r *reported, s *Span) (genAI bool) {
	source := s.source()
	if genAI = r.read(a.config, &source); r.Role == spanfacts.Model {
		a.config.table.ReadCall(&r.Facts, &source, s.Events, s.Failed)
	}
	return genAI
}

// processOf returns a number that is the same for equal resources, in any run.
func (a *Auditor) processOf(r *resource.Resource) uint64 {
	slot := &a.processes[maphash.Comparable(a.recents.seed, r)%uint64(len(a.processes))]
	last := slot.Load()
	if last == nil || last.resource != r {
		hash := fnv.New64a()
		_, _ = hash.Write([]byte(r.Encoded(attribute.DefaultEncoder()))) // a hash never fails
		last = &process{r, hash.Sum64()}
		slot.Store(last)
	}
	return last.id
}
