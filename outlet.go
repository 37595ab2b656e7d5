package genaiguard

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// maxRejections is how many rejections one flush returns in full.
const maxRejections = 100

var errNextPanicked = errors.New("genaiguard: the next processor panicked")

// departures is the spans that a trace lets go, in order, to be dealt with outside
// its lock. Their outcomes no longer change.
type departures struct {
	first, last *span
	early       [releaseReasonCount]int32
}

func (d *departures) add(s *span) {
	if d.first == nil {
		d.first = s
	} else {
		d.last.nextLeaving = s
	}
	d.last = s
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

func (o *outlet) end(span sdktrace.ReadOnlySpan) {
	if o.next == nil {
		return
	}
	returned := false
	defer func() {
		if !returned {
			reportPanic("the next processor's OnEnd", recover())
		}
	}()
	o.next.OnEnd(span)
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

// pass passes spans on, and returns their violations for report. The two are apart,
// so that a handler which blocks or flushes holds up no span.
func (o *outlet) pass(d *departures) (violations []Violation) {
	for next := d.first; next != nil; {
		s, original := next, next.sdk
		next, s.sdk, s.nextLeaving = s.nextLeaving, nil, nil
		passed := original
		if s.mayChange(o.config) {
			passed, violations = o.applyVerdict(original, &s.outcome, violations)
		}
		if passed != nil {
			o.end(passed)
		}
		o.metrics.count(&s.outcome)
		s.free()
	}
	for reason, n := range d.early {
		if n > 0 {
			o.metrics.earlyReleases[reason].add(int64(n))
		}
	}
	return violations
}

// applyVerdict returns the span to pass on, or nil, and adds the violations that
// someone will read.
func (o *outlet) applyVerdict(span sdktrace.ReadOnlySpan, leaving *outcome, violations []Violation) (sdktrace.ReadOnlySpan, []Violation) {
	c := o.config
	for rule := range leaving.reportedRules(c).all {
		rejected := c.rulesBy[Reject].has(rule)
		if c.handler == nil && !rejected && (o.logged[rule].Load() || o.logged[rule].Swap(true)) {
			continue
		}
		v := leaving.violation(rule, c, span.SpanContext().TraceID())
		if violations = append(violations, v); rejected {
			o.noteRejection(v)
		}
	}
	var change change
	switch {
	case leaving.isRejected(c):
		return nil, violations
	case o.next == nil, !change.fill(leaving, c):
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
