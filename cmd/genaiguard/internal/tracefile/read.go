// Package tracefile reads and writes trace files as pdata.
//
// Its errors give a position and a cause but never the text of a file, which can hold prompts.
// The errors of the JSON and protobuf libraries do quote it, so they are never passed on.
package tracefile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

// Filter names the span attributes and events that the caller needs, so that the rest,
// mostly message content, need not be decoded. Others may still be passed on. A nil func keeps all.
type Filter struct {
	Attribute func(key string) bool
	Event     func(name string) bool
}

// A document is one unit of a file: a JSON object, a Jaeger trace or a protobuf record.
type document struct {
	at     position
	size   int
	decode func() (ptrace.Traces, error)
}

// batchBytes is enough work to pay for handing it to another core.
const batchBytes = 128 << 10

// A batch is a run of documents, decoded by one goroutine.
type batch struct {
	documents []document
	size      int

	decoded chan struct{}
	traces  []ptrace.Traces
	err     error
}

// Read calls each for every trace document in r, in order and on the calling goroutine.
// It returns how many documents of OTLP logs or metrics it skipped.
// After an error, one read of r may still be under way.
func Read(ctx context.Context, r io.Reader, keep Filter, each func(ptrace.Traces) error) (skipped int, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	batches := make(chan *batch, min(runtime.GOMAXPROCS(0), 4))
	var split struct {
		skipped int
		err     error
	}
	go func() {
		defer close(batches)
		b := batcher{ctx: ctx, out: batches}
		split.skipped, split.err = splitFile(r, keep, b.add)
		b.flush()
	}()

	for {
		select {
		case <-ctx.Done():
			return 0, ctx.Err()
		case b, more := <-batches:
			if !more {
				if err := ctx.Err(); err != nil {
					return 0, err
				}
				return split.skipped, split.err
			}
			if err := b.deliver(each); err != nil {
				return 0, err
			}
		}
	}
}

type batcher struct {
	ctx  context.Context
	out  chan<- *batch
	open batch
}

func (b *batcher) add(d document) error {
	b.open.documents = append(b.open.documents, d)
	b.open.size += d.size
	if b.open.size < batchBytes {
		return nil
	}
	b.flush()
	return b.ctx.Err()
}

func (b *batcher) flush() {
	full := &batch{documents: b.open.documents, decoded: make(chan struct{})}
	b.open = batch{}
	select {
	case b.out <- full:
		go full.decode()
	case <-b.ctx.Done():
	}
}

func (b *batch) decode() {
	defer close(b.decoded)
	for _, d := range b.documents {
		traces, err := d.decode()
		if err == nil {
			err = requireIDs(traces)
		}
		if err != nil {
			b.err = d.at.wrap(err)
			return
		}
		b.traces = append(b.traces, traces)
	}
	b.documents = nil
}

func (b *batch) deliver(each func(ptrace.Traces) error) error {
	<-b.decoded
	for _, traces := range b.traces {
		if err := each(traces); err != nil {
			return err
		}
	}
	return b.err
}

var errNoID = errors.New("has no trace id or no span id")

// requireIDs refuses spans without ids, which would all pass for copies of one span.
func requireIDs(traces ptrace.Traces) error {
	n := 0
	for _, span := range Spans(traces) {
		n++
		if span.TraceID().IsEmpty() || span.SpanID().IsEmpty() {
			return fmt.Errorf("span %d of the document that starts here %w", n, errNoID)
		}
	}
	return nil
}
