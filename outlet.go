package genaiguard

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// maxRejections is how many rejections one flush returns in full.
const maxRejections = 100

var errNextPanicked = errors.New("genaiguard: the next processor panicked")

// delivery is what a shard hands over, to be dealt with outside its lock.
type delivery struct {
	plain     sdktrace.ReadOnlySpan
	judged    *record // linked by nextReady
	passage   *passage
	early     [releaseReasonCount]int32
	evictions int32
}

// editedSpan is a span with other attributes. The SDK shares a span's attribute
// slice among all processors, so an edit is always a copy.
type editedSpan struct {
	sdktrace.ReadOnlySpan
	attributes []attribute.KeyValue
}

func (s *editedSpan) Attributes() []attribute.KeyValue { return s.attributes }

// outlet makes every call into the application's code: the next processor, the
// violation handler and the meter. None of it runs under a lock.
type outlet struct {
	next    sdktrace.SpanProcessor
	config  *config
	metrics *metrics
	logged  [ruleCount]atomic.Bool

	mu             sync.Mutex
	rejections     []error
	moreRejections int
}

func (o *outlet) start(ctx context.Context, span sdktrace.ReadWriteSpan) {
	if o.next == nil {
		return
	}
	returned := false // spares the usual span a call of recover
	defer func() {
		if !returned {
			reportPanic("the next processor's OnStart", recover())
		}
	}()
	o.next.OnStart(ctx, span)
	returned = true
}

// end passes a span on, and then leaves the passage, if it is given one.
func (o *outlet) end(span sdktrace.ReadOnlySpan, passage *passage) {
	returned := false
	defer func() {
		if passage != nil {
			passage.leave()
		}
		if !returned {
			reportPanic("the next processor's OnEnd", recover())
		}
	}()
	if o.next != nil {
		o.next.OnEnd(span)
	}
	returned = true
}

// callNext calls ForceFlush or Shutdown on the next processor.
func (o *outlet) callNext(ctx context.Context, method func(sdktrace.SpanProcessor, context.Context) error) error {
	if o.next == nil {
		return nil
	}
	err := errNextPanicked
	func() {
		defer func() { reportPanic("the next processor", recover()) }()
		err = method(o.next, ctx)
	}()
	return err
}

// deliver passes spans on before it reports on any, so that a handler which
// blocks or flushes holds up no span.
func (o *outlet) deliver(d *delivery) {
	if violations := o.pass(d); violations != nil {
		o.report(violations)
	}
}

func (o *outlet) pass(d *delivery) (violations []Violation) {
	if d.passage != nil {
		defer d.passage.leave()
	}
	if d.plain != nil {
		o.end(d.plain, nil)
	}
	for r := d.judged; r != nil; {
		next, span := r.nextReady, r.span
		r.span, r.nextReady = nil, nil
		if r.needsEdit(o.config) {
			span, violations = o.applyVerdict(r, span, violations)
		}
		if span != nil {
			o.end(span, nil)
		}
		o.metrics.count(r, o.config)
		r.free()
		r = next
	}
	if d.early != [releaseReasonCount]int32{} || d.evictions > 0 {
		o.countLimits(d)
	}
	return violations
}

func (o *outlet) countLimits(d *delivery) {
	for reason, n := range d.early {
		if n > 0 {
			o.metrics.earlyReleases[reason].add(int64(n))
		}
	}
	if d.evictions > 0 {
		o.metrics.evictions.add(int64(d.evictions))
	}
}

// applyVerdict returns the span to pass on, or nil, and adds the violations that
// someone will read.
func (o *outlet) applyVerdict(r *record, span sdktrace.ReadOnlySpan, violations []Violation) (sdktrace.ReadOnlySpan, []Violation) {
	change := r.change(o.config)
	for rule := range change.flags.all {
		rejected := o.config.rulesBy[Reject].has(rule)
		if o.config.handler == nil && !rejected && (o.logged[rule].Load() || o.logged[rule].Swap(true)) {
			continue
		}
		v := r.violation(rule, o.config, span.SpanContext().TraceID())
		v.Scope = span.InstrumentationScope().Name // which the record has only for calls
		if violations = append(violations, v); rejected {
			o.noteRejection(v)
		}
	}
	switch {
	case r.isRejected(o.config):
		return nil, violations
	case change.isEmpty():
		return span, violations
	default:
		return &editedSpan{span, change.apply(span.Attributes())}, violations
	}
}

func (o *outlet) report(violations []Violation) {
	for _, v := range violations {
		if o.config.handler == nil {
			otel.Handle(v)
		} else {
			o.config.callHandler(v)
		}
	}
}

func (c *config) callHandler(v Violation) {
	defer func() { reportPanic("the violation handler", recover()) }()
	c.handler(v)
}

func (c *config) isRemoteEcho(span sdktrace.ReadOnlySpan) bool {
	defer func() { reportPanic("the WithRemoteUsage function", recover()) }()
	return c.remoteUsage(span)
}

func (o *outlet) noteRejection(v Violation) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.rejections) < maxRejections {
		o.rejections = append(o.rejections, v)
	} else {
		o.moreRejections++
	}
}

func (o *outlet) takeRejections() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	errs := o.rejections
	if o.moreRejections > 0 {
		errs = append(errs, fmt.Errorf("genaiguard: and %d more violations", o.moreRejections))
	}
	o.rejections, o.moreRejections = nil, 0
	return errors.Join(errs...)
}

// reportPanic turns a panic in the application's code into an error. Only the
// runtime's own text is quoted: any other value may hold a prompt.
func reportPanic(who string, recovered any) {
	switch value := recovered.(type) {
	case nil:
	case runtime.Error:
		otel.Handle(fmt.Errorf("genaiguard: %s panicked: %w", who, value))
	default:
		otel.Handle(fmt.Errorf("genaiguard: %s panicked with a value of type %T", who, value))
	}
}
