package main

import (
	"errors"
	"iter"
	"strings"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/cmd/genaiguard/internal/tracefile"
	"github.com/genaiguard/genaiguard/collector/genaiguardprocessor/pdataspan"
	"github.com/genaiguard/genaiguard/unread"
)

// gatherer keeps the facts of every span to the end, as any document may hold part of any trace.
type gatherer struct {
	auditor   *genaiguard.Auditor
	converter pdataspan.Converter
	unread    *unread.Search
	// labels keeps the attributes that report groups by, and by default none.
	labels labels
	// byID has indexes in traces, as pointers would have to be followed in every collection.
	byID   map[trace.TraceID]int
	traces []*genaiguard.Trace
}

func newGatherer(options []genaiguard.Option) (*gatherer, error) {
	auditor, err := newAuditor(options...)
	if err != nil {
		return nil, err
	}
	g := &gatherer{auditor: auditor, unread: unread.NewSearch(auditor), byID: map[trace.TraceID]int{}}
	g.converter = pdataspan.Converter{Auditor: auditor, AlsoKeep: g.alsoNeeds}
	return g, nil
}

// newAuditor words the library's errors as the command's own.
func newAuditor(options ...genaiguard.Option) (*genaiguard.Auditor, error) {
	auditor, err := genaiguard.NewAuditor(options...)
	if err != nil {
		return nil, errors.New(strings.NewReplacer("genaiguard: ", "", "\n", "; ").Replace(err.Error()))
	}
	return auditor, nil
}

func (g *gatherer) alsoNeeds(key string) bool { return unread.Needs(key) || g.labels.needs(key) }

// needs names the parts of a span that add reads.
func (g *gatherer) needs() tracefile.Filter {
	return tracefile.Filter{
		Attribute: func(key string) bool { return g.auditor.ReadsAttribute(key) || g.alsoNeeds(key) },
		Event:     g.auditor.ReadsEvent,
	}
}

func (g *gatherer) add(document ptrace.Traces) {
	for resource, scope := range tracefile.Scopes(document) {
		g.converter.Enter(resource, scope.Scope())
		for spans, next := scope.Spans(), 0; next < spans.Len(); {
			id := spans.At(next).TraceID()
			g.traceOf(trace.TraceID(id)).AddAll(func(yield func(genaiguard.Span) bool) {
				for more := true; more && next < spans.Len() && spans.At(next).TraceID() == id; next++ {
					span := g.converter.Span(spans.At(next), scope.Scope().Name())
					g.unread.Add(span)
					g.labels.add(&span)
					more = yield(span)
				}
			})
		}
	}
}

func (g *gatherer) traceOf(id trace.TraceID) *genaiguard.Trace {
	i, known := g.byID[id]
	if !known {
		i = len(g.traces)
		g.byID[id], g.traces = i, append(g.traces, g.auditor.NewTrace(id))
	}
	return g.traces[i]
}

func (g *gatherer) isEmpty() bool { return len(g.traces) == 0 }

// reports judges the traces as one body. It ends the gathering, and can be ranged over once.
func (g *gatherer) reports() iter.Seq[genaiguard.TraceReport] {
	g.byID = nil
	return g.auditor.Reports(g.traces)
}
