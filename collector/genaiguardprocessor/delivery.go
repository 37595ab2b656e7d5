package genaiguardprocessor

// This file is all that calls the next consumer.

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

const (
	minRetryDelay = 100 * time.Millisecond
	maxRetryDelay = 5 * time.Second
	// drainPatience is how long Shutdown retries without a success. A burst of
	// held spans can fill the queue of an exporter that is in good health.
	drainPatience = 2 * time.Second
)

// backoff is the state of the next consumer, as held spans last found it.
type backoff struct {
	err   error // nil after a success
	delay time.Duration
	until time.Time
}

func (b *backoff) fail(err error, now time.Time) {
	b.err, b.delay = err, min(max(2*b.delay, minRetryDelay), maxRetryDelay)
	b.until = now.Add(b.delay)
}

// passOn sends the spans that leave inside their request. If that fails it puts them
// and the held ones back, for a caller that retries with the same batch.
func (p *guardProcessor) passOn(ctx context.Context, b *batch) error {
	b.applyEdits(p.tracker.auditor)
	if !b.passesWhole() {
		if b.removeOthers(); b.data.ResourceSpans().Len() == 0 {
			return nil
		}
	}
	rest := newBatch()
	b.data.ResourceSpans().MoveAndAppendTo(rest.ResourceSpans())
	err := p.next.ConsumeTraces(ctx, rest)
	if err == nil {
		return nil
	}

	p.mu.Lock() // another request may be settling the held spans
	defer p.mu.Unlock()
	if partial, ok := errors.AsType[consumererror.Traces](err); ok {
		failed := ptrace.NewTraces()
		partial.Data().CopyTo(failed)
		appendHeld(failed, b.held)
		err = consumererror.NewTraces(err, failed)
	}
	rest.CopyTo(b.data)
	appendHeld(b.data, b.held)
	return err
}

// deliver sends a parcel. Its sender has been told that it arrived, so after an
// error it goes to the back of the outbox, unless no retry can help or none is left.
func (p *guardProcessor) deliver(pc parcel, lastChance bool) (delivered bool) {
	td := newBatch()
	appendHeld(td, pc.spans)
	err := p.next.ConsumeTraces(client.NewContext(p.deliveries, pc.request.client), td)
	arrived, failed := pc.splitBy(err)
	lost := err != nil && (lastChance || consumererror.IsPermanent(err))
	if err != nil {
		p.telemetry.deliveryFailed(err, len(failed), lost)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	defer p.publish()
	for _, s := range arrived {
		p.tracker.buffer.discard(s)
	}
	if err != nil && !lost {
		p.backoff.fail(err, time.Now())
		p.tracker.buffer.queue(parcel{pc.request, failed})
		return false
	}
	p.backoff = backoff{}
	for _, s := range failed {
		p.tracker.lose(s)
	}
	if lost && p.closed {
		p.lostSpans, p.lostTo = p.lostSpans+len(failed), err
	}
	return !lost
}

// splitBy tells which spans an error is about.
func (pc parcel) splitBy(err error) (arrived, failed []*heldSpan) {
	if err == nil {
		return pc.spans, nil
	}
	named := map[spanIdentity]bool{}
	if partial, ok := errors.AsType[consumererror.Traces](err); ok {
		for span := range spansOf(partial.Data()) {
			named[spanIdentity{traceID: span.TraceID(), spanID: span.SpanID()}] = true
		}
	}
	for _, s := range pc.spans {
		if named[spanIdentity{traceID: s.traceID, spanID: s.spanID}] {
			failed = append(failed, s)
		} else {
			arrived = append(arrived, s)
		}
	}
	if failed == nil {
		return nil, pc.spans
	}
	return arrived, failed
}

// deliverWhile delivers parcels for as long as the next consumer takes them and
// wanted, which runs under the lock, returns true.
func (p *guardProcessor) deliverWhile(wanted func() bool) {
	for {
		var pc parcel
		p.mu.Lock()
		if wanted() && !time.Now().Before(p.backoff.until) {
			pc = p.tracker.buffer.pop()
		}
		p.mu.Unlock()
		if pc.request == nil {
			return
		}
		// A verdict is stored before it leaves, so that a restart cannot reach another.
		// If that fails the span must still leave, as only that makes room.
		_ = p.store.commit()
		p.deliver(pc, false)
	}
}

// drain empties the outbox, once nothing else delivers, and reports what was lost.
func (p *guardProcessor) drain(ctx context.Context) error {
	giveUp := time.Now().Add(drainPatience)
	for {
		p.mu.Lock()
		pc := p.tracker.buffer.pop()
		p.mu.Unlock()
		if pc.request == nil {
			break
		}
		lastChance := ctx.Err() != nil || time.Now().After(giveUp)
		if p.deliver(pc, lastChance) {
			giveUp = time.Now().Add(drainPatience)
		} else if p.backoff.err != nil {
			select {
			case <-ctx.Done():
			case <-time.After(minRetryDelay):
			}
		}
	}
	if p.lostSpans > 0 {
		return fmt.Errorf("%d held spans were not delivered: %w", p.lostSpans, p.lostTo)
	}
	return nil
}
