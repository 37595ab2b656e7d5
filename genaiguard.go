package genaiguard

import (
	"cmp"
	"context"
	"errors"
	"hash/maphash"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/genaiguard/genaiguard/internal/spanfacts"
)

// Processor is a span processor that judges each span by its place in its trace,
// and hands it to the processor that it wraps.
type Processor struct {
	shards  [shardCount]shard // first, so that each begins on a cache line
	config  *config
	metrics *metrics
	outlet  outlet
	limits  limits
	hints   roleHints

	created       time.Time
	shuttingDown  atomic.Bool
	nextShutDown  chan struct{}
	stopObserving func() error
}

var _ sdktrace.SpanProcessor = (*Processor)(nil)

// New returns a guard in front of next, which may be nil for a guard that only
// checks. Register the guard, and not next: a processor that is registered beside
// the guard sees every span unrepaired.
func New(next sdktrace.SpanProcessor, opts ...Option) *Processor {
	c := usableConfig(opts)
	p := &Processor{config: c, metrics: newMetrics(c), created: time.Now(), nextShutDown: make(chan struct{})}
	p.outlet.next, p.outlet.config, p.outlet.metrics = next, c, p.metrics
	p.hints.seed = maphash.MakeSeed()
	p.limits.init(c.maxSpans)
	for i := range p.shards {
		p.shards[i].init(p)
	}
	p.stopObserving = p.metrics.observe(p.sizes)
	return p
}

// OnStart notes the span's place in its trace. It keeps no reference to the span.
func (p *Processor) OnStart(ctx context.Context, span sdktrace.ReadWriteSpan) {
	self := span.SpanContext()
	parent := span.Parent()
	key, id, parentID := traceKeyOf(self.TraceID()), spanKey(self.SpanID()), spanKey(parent.SpanID())
	if s := p.shardOf(key); s.begin(key, id, parentID, parentageOf(parentID, parent.IsRemote()), p.hints.guess(span)) {
		p.enforceLimits(s)
	}
	p.outlet.start(ctx, span)
}

// OnEnd judges the span and passes it on. A span whose verdict depends on a live
// span is held, and passed on when that one ends.
func (p *Processor) OnEnd(span sdktrace.ReadOnlySpan) {
	self := span.SpanContext()
	key, id := traceKeyOf(self.TraceID()), spanKey(self.SpanID())
	s, attrs, children := p.shardOf(key), span.Attributes(), span.ChildSpanCount()
	if spanfacts.Relevant(attrs) {
		r := read(span, attrs)
		r.id, r.sampled = id, self.IsSampled()
		r.remoteEcho = p.config.remoteUsage != nil && r.isCarrier() && p.config.isRemoteEcho(span)
		p.end(s, key, id, children, span, r)
		return
	}
	passage, overLimit := s.endQuietly(key, id, children)
	if passage == nil {
		p.end(s, key, id, children, span, nil)
		return
	}
	if p.outlet.end(span, passage); overLimit {
		p.enforceLimits(s)
	}
}

// end passes on the spans that are ready once this one has ended. The record is
// nil for a plain span.
func (p *Processor) end(s *shard, key traceKey, id uint64, children int, span sdktrace.ReadOnlySpan, r *record) {
	var d delivery
	overLimit := s.end(key, id, children, span, r, &d)
	if p.outlet.deliver(&d); overLimit {
		p.enforceLimits(s)
	}
}

// ForceFlush passes on the spans that are held, waits for those that other
// goroutines are passing on, and flushes the next processor. It returns the
// rejections since the last flush, which [errors.As] finds as a [Violation].
func (p *Processor) ForceFlush(ctx context.Context) error {
	passing, reporting := p.drain(running)
	err := cmp.Or(passing.wait(ctx), ctx.Err())
	if err == nil && !p.shuttingDown.Load() {
		err = errors.Join(p.outlet.callNext(ctx, sdktrace.SpanProcessor.ForceFlush), reporting.wait(ctx))
	}
	return errors.Join(p.outlet.takeRejections(), err)
}

// Shutdown does what ForceFlush does, but shuts the next processor down. If ctx
// ends first, the work goes on in the background. Later calls only wait for it.
func (p *Processor) Shutdown(ctx context.Context) error {
	if p.shuttingDown.Swap(true) {
		return pendingWork{p.nextShutDown}.wait(ctx)
	}
	passing, reporting := p.drain(closing)
	done := make(chan error, 1)
	go func() {
		err := passing.wait(context.WithoutCancel(ctx))
		err = errors.Join(err, p.outlet.callNext(ctx, sdktrace.SpanProcessor.Shutdown), p.stopObserving())
		p.drain(closed) // only frees the state: nothing has been held since
		close(p.nextShutDown)
		done <- errors.Join(err, reporting.wait(ctx))
	}()
	var err error
	select {
	case err = <-done:
	case <-ctx.Done():
		err = ctx.Err()
	}
	return errors.Join(p.outlet.takeRejections(), err)
}

// read returns the record of an ended span. It runs outside every lock, and asks
// the span for no more than its role needs, since each answer copies the span.
func read(span sdktrace.ReadOnlySpan, attrs []attribute.KeyValue) *record {
	r := newRecord(span)
	r.name = span.Name()
	if replies := r.Read(r.name, attrs); r.Role == spanfacts.Model {
		r.Failed = r.Failed || span.Status().Code == codes.Error
		if r.ReadRequests(attrs, replies, span.Events()); r.Requests.Complete() && hasDropped(span) {
			r.Requests.NoteDropped()
		}
		r.Requests.Detach()
	}
	if r.Role.IsCall() || r.Rare != nil { // the scope tells twins apart
		r.scope = span.InstrumentationScope().Name
	}
	return r
}

func hasDropped(span sdktrace.ReadOnlySpan) bool {
	return span.DroppedAttributes() > 0 || span.DroppedEvents() > 0
}
