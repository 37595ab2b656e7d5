package genaiguardprocessor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pdata/xpdata/pref"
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

// newBatch returns an empty batch that can still be read after the next consumer
// fails: the pipeline recycles only batches that it was the first to mark.
func newBatch() ptrace.Traces {
	td := ptrace.NewTraces()
	pref.MarkPipelineOwnedTraces(td)
	return td
}

func copyOf(td ptrace.Traces) ptrace.Traces {
	batch := newBatch()
	td.CopyTo(batch)
	return batch
}

// passOn sends what is left of a request once its held spans are out. If that
// fails it puts both parts back in td, for a caller that retries with it.
func (p *guardProcessor) passOn(ctx context.Context, td ptrace.Traces, held []heldScope) error {
	if len(held) == 0 {
		return p.next.ConsumeTraces(ctx, td)
	}
	if td.ResourceSpans().Len() == 0 {
		return nil
	}
	rest := newBatch()
	td.ResourceSpans().MoveAndAppendTo(rest.ResourceSpans())
	err := p.next.ConsumeTraces(ctx, rest)
	if err == nil {
		return nil
	}

	withdrawn := batchOfScopes(held)
	if partial, ok := errors.AsType[consumererror.Traces](err); ok {
		failed := ptrace.NewTraces()
		partial.Data().CopyTo(failed)
		copyOf(withdrawn).ResourceSpans().MoveAndAppendTo(failed.ResourceSpans())
		err = consumererror.NewTraces(err, failed)
	}
	rest.CopyTo(td)
	withdrawn.ResourceSpans().MoveAndAppendTo(td.ResourceSpans())
	return err
}

// send makes one attempt. After an error the parcel holds what did not arrive.
func (p *guardProcessor) send(pc *parcel) error {
	if pc.spans != nil {
		pc.pack()
	}
	sent := pc.batch
	if p.next.Capabilities().MutatesData {
		sent = copyOf(pc.batch)
	}
	err := p.next.ConsumeTraces(client.NewContext(p.deliveries, pc.request.client), sent)
	if partial, ok := errors.AsType[consumererror.Traces](err); ok {
		pc.batch = partial.Data()
	}
	if err != nil {
		// What has been sent may have been marked read-only.
		pc.batch = copyOf(pc.batch)
	}
	return err
}

// deliver sends a parcel. Its sender has been told that it arrived, so after an
// error it goes to the back of the outbox, unless no retry can help or none is left.
func (p *guardProcessor) deliver(pc *parcel, lastChance bool) (delivered bool) {
	err := p.send(pc)
	lost := err != nil && (lastChance || consumererror.IsPermanent(err))
	if err != nil {
		p.telemetry.deliveryFailed(err, pc.batch.SpanCount(), lost)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil && !lost {
		p.backoff.fail(err, time.Now())
		p.buffer.push(pc)
		return false
	}
	p.backoff = backoff{}
	p.buffer.total.subtract(pc.load)
	if lost && p.closed {
		p.lostSpans, p.lostTo = p.lostSpans+pc.batch.SpanCount(), err
	}
	return !lost
}

// deliverWhile delivers parcels for as long as the next consumer takes them and
// wanted, which runs under the lock, returns true.
func (p *guardProcessor) deliverWhile(wanted func(now time.Time) bool) {
	for {
		var pc *parcel
		p.mu.Lock()
		if now := time.Now(); wanted(now) && !now.Before(p.backoff.until) {
			pc = p.buffer.pop()
		}
		p.mu.Unlock()
		if pc == nil {
			return
		}
		p.deliver(pc, false)
	}
}

// drain empties the outbox, once nothing else delivers, and reports what was lost.
func (p *guardProcessor) drain(ctx context.Context) error {
	giveUp := time.Now().Add(drainPatience)
	for {
		p.mu.Lock()
		pc := p.buffer.pop()
		p.mu.Unlock()
		if pc == nil {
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
