package genaiguardprocessor

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/processor"

	"github.com/genaiguard/genaiguard"
)

var errShutDown = errors.New("the genaiguard processor has shut down")

// guardProcessor joins the tracker to a pipeline and to storage. It calls both
// outside its lock.
type guardProcessor struct {
	id        component.ID
	config    *Config
	next      consumer.Traces
	telemetry *telemetry
	names     *namesInUse
	store     *store

	// deliveries is the context of held spans, which outlive their request's.
	deliveries       context.Context
	cancelDeliveries context.CancelFunc
	wake, stop       chan struct{}
	running          sync.WaitGroup // the background work, and calls of ConsumeTraces

	mu      sync.Mutex
	tracker *tracker
	// unanswered has a channel for each batch in progress, which is closed when it ends.
	unanswered map[fingerprint]chan struct{}
	backoff    backoff
	closed     bool
	// What could not be delivered since Shutdown began, and the last cause.
	lostSpans int
	lostTo    error
}

var _ processor.Traces = (*guardProcessor)(nil)

func newProcessor(set processor.Settings, config *Config, names *namesInUse, next consumer.Traces) (*guardProcessor, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	telemetry, err := newTelemetry(set)
	if err != nil {
		return nil, err
	}
	auditor, err := genaiguard.NewAuditor(append(config.options(), genaiguard.WithMeterProvider(set.MeterProvider))...)
	if err != nil {
		return nil, err
	}
	p := &guardProcessor{
		id: set.ID, config: config, next: next, telemetry: telemetry, names: names,
		wake: make(chan struct{}, 1), stop: make(chan struct{}), unanswered: map[fingerprint]chan struct{}{},
	}
	p.store = &store{logger: set.Logger, state: &p.mu}
	p.tracker = newTracker(config, auditor, p.store)
	p.deliveries, p.cancelDeliveries = context.WithCancel(context.Background())
	names.add(p.id, 1)
	return p, nil
}

func (*guardProcessor) Capabilities() consumer.Capabilities {
	return consumer.Capabilities{MutatesData: true}
}

func (p *guardProcessor) Start(ctx context.Context, host component.Host) error {
	client, err := p.openStorage(ctx, host)
	if err != nil {
		return err
	}
	if client != nil {
		if err := restore(ctx, p.tracker, p.store, client, p.telemetry); err != nil {
			p.store.client = nil // what was half read must not be written back
			return errors.Join(fmt.Errorf("cannot read the storage: %w", err), client.Close(ctx))
		}
	}
	p.telemetry.started(p.store.isOn(), p.tracker.buffer.total.spans)
	p.publish()
	if err := p.telemetry.observe(); err != nil {
		return err
	}
	p.running.Go(p.keepTime)
	p.running.Go(p.keepDelivering)
	return nil
}

func (p *guardProcessor) keepTime() {
	ticker := time.NewTicker(min(max(p.config.WaitDuration/10, time.Millisecond), time.Second))
	defer ticker.Stop()
	for {
		select {
		case <-p.stop:
			return
		case <-ticker.C:
			p.mu.Lock()
			p.tracker.advance(time.Now())
			p.publish()
			p.mu.Unlock()
			p.wakeDelivery()
			_ = p.store.commit() // the store logs a failure, and keeps the changes
		}
	}
}

func (p *guardProcessor) keepDelivering() {
	for {
		select {
		case <-p.stop:
			return
		case <-p.wake:
			p.deliverWhile(func() bool { return !p.closed })
			_ = p.store.commit() // so that a restart does not send them again
		}
	}
}

func (p *guardProcessor) wakeDelivery() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// ConsumeTraces takes all of td or, if it returns an error, none of it.
func (p *guardProcessor) ConsumeTraces(ctx context.Context, td ptrace.Traces) error {
	b := readBatch(td, client.FromContext(ctx))
	if err := p.begin(ctx, b); err != nil {
		return err
	}
	defer p.running.Done()

	// Nothing leaves and nothing is acknowledged before it is stored.
	err := p.store.commit()
	if err == nil {
		err = p.passOn(ctx, b)
	}
	p.finish(b, err)
	// A sender that outruns the deliveries makes room itself, and so slows down.
	p.deliverWhile(func() bool { return p.tracker.buffer.total.exceeds(p.config.bufferLimit()) })
	return err
}

func (p *guardProcessor) begin(ctx context.Context, b *batch) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	// A sender that timed out sends its batch again. Whether that is a duplicate
	// depends on how the first attempt ends.
	for first := p.unanswered[b.fingerprint]; first != nil && ctx.Err() == nil; first = p.unanswered[b.fingerprint] {
		p.mu.Unlock()
		select {
		case <-first:
		case <-ctx.Done():
		}
		p.mu.Lock()
	}
	switch {
	case p.unanswered[b.fingerprint] != nil:
		return ctx.Err()
	case p.closed:
		return errShutDown
	case p.store.failure != nil:
		return p.store.failure
	case p.backoff.err != nil && p.tracker.buffer.total.reaches(p.config.bufferLimit()):
		return fmt.Errorf("the genaiguard processor is full of spans that it cannot deliver: %w", p.backoff.err)
	}
	p.tracker.take(b, time.Now())
	p.unanswered[b.fingerprint] = make(chan struct{})
	p.running.Add(1)
	return nil
}

func (p *guardProcessor) finish(b *batch, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil {
		p.tracker.accept(b, time.Now())
		p.telemetry.duplicatesDropped(b.duplicates)
	} else {
		p.tracker.refuse(b, time.Now())
	}
	p.publish()
	close(p.unanswered[b.fingerprint])
	delete(p.unanswered, b.fingerprint)
	if len(p.tracker.buffer.outbox) > 0 {
		p.wakeDelivery()
	}
}

// Shutdown leaves held spans in storage for the next start. Without storage they
// are judged and delivered, and the error counts those that the next consumer would
// not take.
func (p *guardProcessor) Shutdown(ctx context.Context) error {
	p.mu.Lock()
	again := p.closed
	p.closed = true
	p.mu.Unlock()
	if again {
		return nil
	}
	defer p.names.add(p.id, -1)
	defer p.cancelDeliveries()
	defer context.AfterFunc(ctx, p.cancelDeliveries)()
	defer p.telemetry.stop()
	close(p.stop)
	p.running.Wait()

	if p.store.isOn() {
		p.deliverWhile(func() bool { return ctx.Err() == nil })
		return p.store.close(context.WithoutCancel(ctx))
	}
	p.mu.Lock()
	p.tracker.settleAll(time.Now())
	p.mu.Unlock()
	return p.drain(ctx)
}

// publish brings the metrics up to date. It needs the lock.
func (p *guardProcessor) publish() {
	k := p.tracker
	p.telemetry.latest.Store(&snapshot{
		buffered:        k.buffer.total,
		rememberedSpans: k.memory.rememberedSpans(),
		rememberedLinks: k.memory.plain.weight,
		releasedSpans:   k.releasedSpans,
		forgottenTraces: k.forgottenTraces,
	})
}
