package genaiguard

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/genaiguard/genaiguard/internal/holdqueue"
	"github.com/genaiguard/genaiguard/internal/inflight"
	"github.com/genaiguard/genaiguard/internal/livetraces"
	"github.com/genaiguard/genaiguard/internal/spanfacts"
)

const (
	// maxHeldSpans is low because held spans pin their content, and because a
	// burst of them must fit a batch processor's default queue of 2,048.
	maxHeldSpans = 1000
	// maxFlushWait ends a wait that its context would not. A next processor that
	// flushes the guard from its own OnEnd would otherwise wait for itself for ever.
	maxFlushWait = time.Minute
)

var errStillPassing = errors.New("genaiguard: the next processor or the violation handler has been blocked for a minute")

// Processor is a span processor that judges each span by its place in its trace,
// and hands it to the processor that it wraps.
type Processor struct {
	config *config
	clock  clock
	traces *livetraces.Table[*liveTrace]
	holds  *holdqueue.Queue[heldID]
	outlet outlet

	shuttingDown  atomic.Bool
	nextShutDown  chan struct{}
	stopObserving func() error
}

var _ sdktrace.SpanProcessor = (*Processor)(nil)

// New returns a guard in front of next. Register the guard, and not next: a
// processor that is registered beside the guard sees every span unrepaired.
//
// With a nil next the guard only checks and counts. It repairs nothing, so it
// reports the action [Flag] in place of [Strip].
func New(next sdktrace.SpanProcessor, opts ...Option) *Processor {
	c, recents := usableConfig(opts), newBoundedReplies()
	if next == nil {
		c.repairNothing()
	}
	p := &Processor{config: c, clock: newClock(), nextShutDown: make(chan struct{})}
	p.outlet.next, p.outlet.config, p.outlet.metrics = next, c, newMetrics(c)
	p.holds = holdqueue.New(c.maxHold, maxHeldSpans, p.expire)
	p.traces = livetraces.New(c.maxSpans, c.maxHold, func() *liveTrace {
		return &liveTrace{traceTree: traceTree{config: c, recents: recents}, holds: p.holds}
	})
	p.stopObserving = p.outlet.metrics.observe(func() (int, int) { return p.traces.Open(), p.holds.Weight() })
	return p
}

// OnStart notes the span's place in its trace. It keeps no reference to the span.
func (p *Processor) OnStart(ctx context.Context, span sdktrace.ReadWriteSpan) {
	self, parent, name := span.SpanContext(), span.Parent(), span.Name()
	traceID, parentID := self.TraceID(), spanKey(parent.SpanID())
	at := start{id: spanKey(self.SpanID()), parentID: parentID, sampled: self.IsSampled(), toolLoop: spanfacts.IsToolLoop(name)}
	at.remoteParent = parentID != 0 && parent.IsRemote()
	// Attributes costs more than all else on a plain span. So an HTTP or SQL span is
	// asked only in a trace that has shown GenAI, and may otherwise say at its end what it is.
	seemsPlain := spanfacts.IsHTTPOrSQL(name)
	if !seemsPlain {
		at.role, at.scope = p.guessRole(span, name)
	}
	e := p.traces.Lock(traceID)
	if seemsPlain && e.State.showsGenAI() {
		at.role, at.scope = p.guessRole(span, name)
	}
	e.State.id = traceID
	e.State.start(&at)
	if p.traces.Unlock(e) {
		p.evict()
	}
	p.outlet.start(ctx, span)
}

// guessRole also returns the scope, if the span is a call.
func (p *Processor) guessRole(span sdktrace.ReadOnlySpan, name string) (role spanfacts.Role, scope string) {
	if role = spanfacts.RoleByName(name); role == spanfacts.Plain {
		if attrs := span.Attributes(); p.config.table.Relevant(attrs) {
			role = p.config.table.RoleSoFar(attrs, scopeOf(span))
		}
	}
	if role.IsCall() {
		scope = span.InstrumentationScope().Name
	}
	return role, scope
}

// OnEnd judges the span and passes it on. A span whose verdict depends on a live
// span is held, and passed on when that one ends.
func (p *Processor) OnEnd(ended sdktrace.ReadOnlySpan) {
	self := ended.SpanContext()
	var s *span
	var genAI bool
	if attrs := ended.Attributes(); p.config.table.Relevant(attrs) {
		if s, genAI = p.read(ended, attrs); !genAI {
			s.free()
			s = nil
		}
	}

	e := p.traces.Lock(self.TraceID())
	t := e.State
	n := t.Find(spanKey(self.SpanID()))
	if n == nil || n.Ended() {
		t.id, n = self.TraceID(), t.startForgotten(ended, s)
	}
	if s == nil && t.needsVerdict(n, ended) {
		s, _ = p.read(ended, nil)
	}
	t.end(n, s, ended)
	holds := s != nil && t.hold(n, s)
	leaving, delivery := t.takeLeaving(), e.BeginDelivery()
	p.traces.Unlock(e)

	if s != nil {
		ended = nil // it leaves with its verdict
	}
	if violations := p.deliver(ended, &leaving, delivery); violations != nil {
		p.outlet.report(violations)
	}
	if holds {
		p.limitHolds()
	}
}

// read asks the span for no more than its role needs, since each answer copies it.
func (p *Processor) read(ended sdktrace.ReadOnlySpan, attrs []attribute.KeyValue) (s *span, genAI bool) {
	s = spanPool.Get().(*span)
	source := spanfacts.Source{Name: ended.Name(), Scope: scopeOf(ended), Attributes: attrs, Dropped: ended.DroppedAttributes() > 0}
	if genAI = s.read(p.config, &source); s.Role == spanfacts.Model {
		source.Dropped = source.Dropped || ended.DroppedEvents() > 0
		p.config.table.ReadCall(&s.Facts, &source, ended.Events(), ended.Status().Code == codes.Error)
	}
	s.start.nanos, s.end.nanos = p.clock.nanosOf(ended.StartTime()), p.clock.nanosOf(ended.EndTime())
	s.remoteEcho = p.config.remoteUsage != nil && s.isCarrier() && p.config.isRemoteEcho(ended)
	if keys := p.config.metricKeys; len(keys) > 0 {
		s.labels = labelsOf(keys, ended.Attributes(), ended.Resource())
	}
	return s, genAI
}

func scopeOf(span sdktrace.ReadOnlySpan) spanfacts.Scope {
	scope := span.InstrumentationScope()
	return spanfacts.Scope{Name: scope.Name, Version: scope.Version}
}

// deliver passes on a plain span and those that are leaving. The first may be nil.
func (p *Processor) deliver(plain sdktrace.ReadOnlySpan, leaving *departures, delivery *inflight.Batch) (violations []Violation) {
	defer delivery.Leave()
	if plain != nil {
		p.outlet.end(plain)
	}
	if leaving.first != nil {
		violations = p.outlet.pass(leaving)
	}
	return violations
}

// release lets a held span go, and returns the function that passes it on.
func (p *Processor) release(id heldID, why releaseReason, final bool) (deliver func() []Violation) {
	e := p.traces.Lock(id.trace)
	e.State.release(id.span, why, final)
	leaving, delivery := e.State.takeLeaving(), e.BeginDelivery()
	p.traces.Unlock(e)
	return func() []Violation { return p.deliver(nil, &leaving, delivery) }
}

func (p *Processor) expire(id heldID) {
	if violations := p.release(id, releasedByTimeout, false)(); violations != nil {
		go p.outlet.report(violations) // a handler that blocks must not stop the clock
	}
}

func (p *Processor) limitHolds() {
	for oldest, tooMany := p.holds.Overflow(); tooMany; oldest, tooMany = p.holds.Overflow() {
		p.outlet.report(p.release(oldest, releasedByLimit, false)())
	}
}

// evict forgets the longest idle traces while too many spans are open.
func (p *Processor) evict() {
	for idlest, crowded := p.traces.Crowding(); crowded; idlest, crowded = p.traces.Crowding() {
		e := p.traces.Lock(idlest)
		for t := e.State; len(t.held) > 0; {
			t.release(t.held[0].ID, releasedByLimit, false)
		}
		leaving, delivery := e.State.takeLeaving(), e.BeginDelivery()
		p.traces.Evict(e)
		p.outlet.metrics.evictions.add(1)
		p.outlet.report(p.deliver(nil, &leaving, delivery))
	}
}

// ForceFlush passes on the spans that are held, waits for those that other
// goroutines are passing on, and flushes the next processor. It returns the
// rejections since the last flush, which [errors.As] finds as a [Violation].
func (p *Processor) ForceFlush(ctx context.Context) error {
	passing, reporting := p.drain(false)
	err := cmp.Or(wait(ctx, passing), ctx.Err())
	if err == nil && !p.shuttingDown.Load() {
		err = errors.Join(p.outlet.callNext(ctx, sdktrace.SpanProcessor.ForceFlush), wait(ctx, reporting))
	}
	return errors.Join(p.outlet.takeRejections(), err)
}

// Shutdown does what ForceFlush does, but shuts the next processor down. If ctx
// ends first, the work goes on in the background. Later calls only wait for it.
func (p *Processor) Shutdown(ctx context.Context) error {
	if p.shuttingDown.Swap(true) {
		return wait(ctx, inflight.Pending{p.nextShutDown})
	}
	p.holds.Close()
	p.traces.Close()
	passing, reporting := p.drain(true)
	done := make(chan error, 1)
	go func() {
		err := wait(context.WithoutCancel(ctx), passing)
		err = errors.Join(err, p.outlet.callNext(ctx, sdktrace.SpanProcessor.Shutdown), p.stopObserving())
		close(p.nextShutDown)
		done <- errors.Join(err, wait(ctx, reporting))
	}()
	var err error
	select {
	case err = <-done:
	case <-ctx.Done():
		err = ctx.Err()
	}
	return errors.Join(p.outlet.takeRejections(), err)
}

// drain releases every held span. Another goroutine passes them on, so that a next
// processor which blocks cannot outlast the caller's context.
func (p *Processor) drain(final bool) (passing, reporting inflight.Pending) {
	var deliveries []func() []Violation
	for _, id := range p.holds.Items() {
		deliveries = append(deliveries, p.release(id, releasedByFlush, final))
	}
	if passing = p.traces.Seal(); deliveries == nil {
		return passing, nil
	}
	reported := make(chan struct{})
	go func() {
		defer close(reported)
		var violations []Violation
		for _, deliver := range deliveries {
			violations = append(violations, deliver()...)
		}
		p.outlet.report(violations)
	}()
	return passing, inflight.Pending{reported}
}

func wait(ctx context.Context, pending inflight.Pending) error {
	if len(pending) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, maxFlushWait, errStillPassing)
	defer cancel()
	err := pending.Wait(ctx)
	if err != nil && !errors.Is(err, errStillPassing) {
		return ctx.Err()
	}
	return err
}
