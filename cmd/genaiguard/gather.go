package main

import (
	"context"
	"errors"
	"io"
	"iter"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/cmd/genaiguard/internal/tracefile"
	"github.com/genaiguard/genaiguard/collector/genaiguardprocessor/pdataspan"
)

// gather reads all the inputs, as any of them may hold part of any trace, and keeps no content.
// The result judges the traces in the order of their first spans. It can be ranged over once.
func gather(ctx context.Context, auditor *genaiguard.Auditor, inputs []*input, c console) (iter.Seq[genaiguard.TraceReport], error) {
	var (
		converter pdataspan.Converter
		byID      = map[trace.TraceID]*genaiguard.Trace{}
		ordered   []*genaiguard.Trace
	)
	keep := tracefile.Filter{Attribute: auditor.ReadsAttribute, Event: auditor.ReadsEvent}
	skipped, err := readAll(ctx, inputs, keep, newProgress(c.err, "read", inputs), func(document ptrace.Traces) error {
		for scope, from := range tracefile.Spans(document) {
			span := converter.Span(from, scope)
			t := byID[span.TraceID]
			if t == nil {
				t = auditor.NewTrace(span.TraceID)
				byID[span.TraceID], ordered = t, append(ordered, t)
			}
			t.Add(span)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if skipped > 0 {
		c.notef("skipped %s of logs or metrics", plural(skipped, "document"))
	}
	if len(ordered) == 0 {
		return nil, noSpans(inputs)
	}
	return judge(ordered), nil
}

// judge shares each block of traces among the cores, and lets go of the traces as it passes them.
func judge(traces []*genaiguard.Trace) iter.Seq[genaiguard.TraceReport] {
	const blockSize = 1024
	return func(yield func(genaiguard.TraceReport) bool) {
		reports := make([]genaiguard.TraceReport, blockSize)
		for block := range slices.Chunk(traces, blockSize) {
			var workers sync.WaitGroup
			var next atomic.Int32
			for range runtime.GOMAXPROCS(0) {
				workers.Go(func() {
					for i := next.Add(1) - 1; int(i) < len(block); i = next.Add(1) - 1 {
						reports[i], block[i] = block[i].Report(), nil
					}
				})
			}
			workers.Wait()
			for _, report := range reports[:len(block)] {
				if !yield(report) {
					return
				}
			}
		}
	}
}

// noSpans is an error because a gate that was given nothing must not pass.
func noSpans(inputs []*input) error {
	if len(inputs) == 1 {
		return about(inputs[0].name, errors.New("it holds no spans"))
	}
	return errors.New("no input holds a span")
}

// readAll returns how many documents of other signals it skipped.
func readAll(ctx context.Context, inputs []*input, keep tracefile.Filter, p *progress, each func(ptrace.Traces) error) (skipped int, err error) {
	defer p.clear()
	for _, in := range inputs {
		r, err := in.open()
		if err != nil {
			return 0, about(in.name, err)
		}
		var eachErr error
		n, err := tracefile.Read(ctx, io.TeeReader(r, p), keep, func(document ptrace.Traces) error {
			p.show()
			eachErr = each(document)
			return eachErr
		})
		closeErr := r.Close()
		switch {
		case eachErr != nil:
			return 0, eachErr
		case ctx.Err() != nil:
			return 0, context.Cause(ctx)
		case err != nil:
			return 0, about(in.name, err)
		case closeErr != nil:
			return 0, about(in.name, closeErr)
		}
		skipped += n
	}
	return skipped, nil
}
