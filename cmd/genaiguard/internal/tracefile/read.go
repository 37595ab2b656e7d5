// Package tracefile reads and writes trace files as pdata.
//
// Its errors give a position and a cause but never the text of a file, which can hold prompts.
// The errors of the JSON and protobuf libraries do quote it, so they are never passed on.
package tracefile

import (
	"context"
	"fmt"
	"io"
	"runtime"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

// Read calls each for every trace document in r, in order and on the calling goroutine.
// After an error, one read of r may still be under way.
func Read(ctx context.Context, r io.Reader, keep Filter, each func(ptrace.Traces) error) (summary Summary, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	// The queue's length bounds the parts in memory. More than a few would only wait for the caller.
	parts := make(chan *part, min(2*runtime.GOMAXPROCS(0), 8))
	go func() {
		defer close(parts)
		splitFile(r, keep, func(read partReader) bool {
			p := &part{ctx: ctx, batches: make(chan []ptrace.Traces, 2)}
			if !send(ctx, parts, p) {
				return false
			}
			go p.run(read)
			return true
		})
	}()

	err = receiveAll(ctx, parts, func(p *part) error {
		if err := p.deliver(each); err != nil {
			return err
		}
		summary.merge(p.Summary)
		return p.err
	})
	return summary, err
}

// A partReader decodes a stretch of a file into p.
type partReader func(p *part) error

// A part is a stretch of a file that one goroutine decodes.
type part struct {
	ctx     context.Context
	batches chan []ptrace.Traces

	batch     []ptrace.Traces
	batchSize int64
	// These are final once batches is closed.
	Summary
	err error
}

// partBytes is enough work to pay for handing it to another core.
const partBytes = 256 << 10

func (p *part) run(read partReader) {
	p.err = read(p)
	p.flush()
	close(p.batches)
}

// add takes a document, and the size that it had in the file.
func (p *part) add(traces ptrace.Traces, size int64) error {
	p.hasTraces = true
	if err := RequireIDs(traces); err != nil {
		return err
	}
	p.batch = append(p.batch, traces)
	if p.batchSize += size; p.batchSize < partBytes {
		return nil
	}
	p.flush()
	return p.ctx.Err()
}

func (p *part) flush() {
	send(p.ctx, p.batches, p.batch)
	p.batch, p.batchSize = nil, 0
}

func (p *part) deliver(each func(ptrace.Traces) error) error {
	return receiveAll(p.ctx, p.batches, func(batch []ptrace.Traces) error {
		for _, traces := range batch {
			if err := each(traces); err != nil {
				return err
			}
		}
		return nil
	})
}

// RequireIDs refuses spans without ids, which would all pass for copies of one span.
func RequireIDs(traces ptrace.Traces) error {
	n := 0
	for _, span := range Spans(traces) {
		n++
		if span.TraceID().IsEmpty() || span.SpanID().IsEmpty() {
			return fmt.Errorf("span %d of the document has no trace id or no span id", n)
		}
	}
	return nil
}

func send[T any](ctx context.Context, to chan<- T, value T) bool {
	select {
	case to <- value:
		return true
	case <-ctx.Done():
		return false
	}
}

func receiveAll[T any](ctx context.Context, from <-chan T, each func(T) error) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case value, more := <-from:
			if !more {
				return ctx.Err()
			}
			if err := each(value); err != nil {
				return err
			}
		}
	}
}
