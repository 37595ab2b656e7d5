package main

import (
	"errors"
	"iter"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/cmd/genaiguard/internal/tracefile"
	"github.com/genaiguard/genaiguard/collector/genaiguardprocessor/pdataspan"
)

// gatherer keeps the facts of every span to the end, as any document may hold part of any trace.
type gatherer struct {
	auditor   *genaiguard.Auditor
	converter pdataspan.Converter
	byID      map[trace.TraceID]*genaiguard.Trace
	ordered   []*genaiguard.Trace
}

func newGatherer(options []genaiguard.Option) (*gatherer, error) {
	auditor, err := genaiguard.NewAuditor(options...)
	if err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "genaiguard: "))
	}
	return &gatherer{auditor: auditor, byID: map[trace.TraceID]*genaiguard.Trace{}}, nil
}

// needs names the parts of a span that add reads.
func (g *gatherer) needs() tracefile.Filter {
	return tracefile.Filter{Attribute: g.auditor.ReadsAttribute, Event: g.auditor.ReadsEvent}
}

func (g *gatherer) add(document ptrace.Traces) {
	for scope, from := range tracefile.Spans(document) {
		span := g.converter.Span(from, scope)
		t := g.byID[span.TraceID]
		if t == nil {
			t = g.auditor.NewTrace(span.TraceID)
			g.byID[span.TraceID], g.ordered = t, append(g.ordered, t)
		}
		t.Add(span)
	}
}

func (g *gatherer) isEmpty() bool { return len(g.ordered) == 0 }

// reports judges the traces in the order of their first spans. It ends the gathering, and can be ranged over once.
func (g *gatherer) reports() iter.Seq[genaiguard.TraceReport] {
	g.byID = nil
	return judge(g.ordered)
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
