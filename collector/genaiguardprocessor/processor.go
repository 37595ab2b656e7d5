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

// guardProcessor joins the tracker and the buffer to a pipeline. It calls the
// next consumer outside its lock.
type guardProcessor struct {
	config    *Config
	next      consumer.Traces
	telemetry *telemetry

	// deliveries is the context of held spans, which outlive their request's.
	deliveries       context.Context
	cancelDeliveries context.CancelFunc
	stop             chan struct{}
	running          sync.WaitGroup // the clock, and calls of ConsumeTraces

	mu      sync.Mutex
	tracker *tracker
	buffer  buffer
	backoff backoff
	closed  bool
	// What could not be delivered since Shutdown began, and the last cause.
	lostSpans int
	lostTo    error
}

var _ processor.Traces = (*guardProcessor)(nil)

func newProcessor(set processor.Settings, config *Config, next consumer.Traces) (*guardProcessor, error) {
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
	p := &guardProcessor{config: config, next: next, telemetry: telemetry, stop: make(chan struct{})}
	p.tracker = newTracker(config, auditor, &p.buffer)
	p.deliveries, p.cancelDeliveries = context.WithCancel(context.Background())
	return p, nil
}

func (*guardProcessor) Capabilities() consumer.Capabilities {
	return consumer.Capabilities{MutatesData: true}
}

func (p *guardProcessor) Start(context.Context, component.Host) error {
	if err := p.telemetry.observe(p.snapshot); err != nil {
		return err
	}
	p.running.Go(p.keepTime)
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
			p.deliverWhile(func(now time.Time) bool {
				p.tracker.advance(now)
				return !p.closed
			})
		}
	}
}

// ConsumeTraces takes all of td or, if it returns an error, none of it.
func (p *guardProcessor) ConsumeTraces(ctx context.Context, td ptrace.Traces) error {
	r := &request{client: client.FromContext(ctx)}
	if err := p.begin(r, td); err != nil {
		return err
	}
	defer p.running.Done()

	err := p.passOn(ctx, td, r.whole)
	p.finish(r, err)
	// A sender that outruns the clock's deliveries makes room itself, and so slows down.
	p.deliverWhile(func(time.Time) bool { return p.buffer.total.exceeds(p.config.bufferLimit()) })
	return err
}

func (p *guardProcessor) begin(r *request, td ptrace.Traces) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return errShutDown
	}
	if p.backoff.err != nil && p.buffer.total.reaches(p.config.bufferLimit()) {
		return fmt.Errorf("the genaiguard processor is full of spans that it cannot deliver: %w", p.backoff.err)
	}
	p.tracker.take(td, r, time.Now())
	p.running.Add(1)
	return nil
}

func (p *guardProcessor) finish(r *request, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil {
		p.buffer.accept(r)
	} else {
		p.buffer.refuse(r)
	}
	p.tracker.enforceLimits(time.Now())
}

// Shutdown judges and delivers every held span. Its error counts those that the
// next consumer would not take.
func (p *guardProcessor) Shutdown(ctx context.Context) error {
	p.mu.Lock()
	again := p.closed
	p.closed = true
	p.mu.Unlock()
	if again {
		return nil
	}
	defer p.cancelDeliveries()
	defer context.AfterFunc(ctx, p.cancelDeliveries)()
	close(p.stop)
	p.running.Wait()

	p.mu.Lock()
	p.tracker.settleAll(time.Now())
	p.mu.Unlock()
	return errors.Join(p.drain(ctx), p.telemetry.stop())
}

func (p *guardProcessor) snapshot() snapshot {
	p.mu.Lock()
	defer p.mu.Unlock()
	return snapshot{
		buffered:        p.buffer.total,
		rememberedSpans: p.tracker.remembered(),
		rememberedLinks: p.tracker.links.parents.len(),
		releasedSpans:   p.tracker.releasedSpans,
		forgottenTraces: p.tracker.forgottenTraces,
	}
}
