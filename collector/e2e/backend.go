package main

import (
	"context"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"sync"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

const (
	inputTokens  = "gen_ai.usage.input_tokens"
	outputTokens = "gen_ai.usage.output_tokens"
)

type usage struct {
	Input  int64 `json:"input_tokens"`
	Output int64 `json:"output_tokens"`
}

func (u usage) plus(v usage) usage { return usage{u.Input + v.Input, u.Output + v.Output} }

// usageOf reads a span as a backend would, with none of the guard's code.
func usageOf(span ptrace.Span) (u usage) {
	if count, ok := span.Attributes().Get(inputTokens); ok {
		u.Input = count.Int()
	}
	if count, ok := span.Attributes().Get(outputTokens); ok {
		u.Output = count.Int()
	}
	return u
}

// tally is a number of spans and their tokens.
type tally struct {
	Spans  int
	Tokens usage
}

func (t tally) plus(u tally) tally { return tally{t.Spans + u.Spans, t.Tokens.plus(u.Tokens)} }

func spansOf(td ptrace.Traces) iter.Seq[ptrace.Span] {
	return func(yield func(ptrace.Span) bool) {
		for _, resource := range td.ResourceSpans().All() {
			for _, scope := range resource.ScopeSpans().All() {
				for _, span := range scope.Spans().All() {
					if !yield(span) {
						return
					}
				}
			}
		}
	}
}

// backend receives OTLP over HTTP.
type backend struct {
	server *httptest.Server

	mu sync.Mutex
	// onSpan is called under the lock.
	onSpan func(ptrace.Span)
	all    tally
	sums   map[string]int64 // of delta metrics, by name
}

func startBackend() *backend {
	b, routes := &backend{onSpan: func(ptrace.Span) {}, sums: map[string]int64{}}, http.NewServeMux()
	for path, receive := range map[string]func([]byte) error{"/v1/traces": b.receiveSpans, "/v1/metrics": b.receiveMetrics} {
		routes.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			body, err := io.ReadAll(r.Body)
			if err == nil {
				b.locked(func() { err = receive(body) })
			}
			if err != nil {
				http.Error(w, err.Error(), http.StatusBadRequest)
			}
		})
	}
	b.server = httptest.NewServer(routes)
	return b
}

func (b *backend) locked(do func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	do()
}

func (b *backend) receiveSpans(body []byte) error {
	td, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(body)
	if err != nil {
		return err
	}
	for span := range spansOf(td) {
		b.all = b.all.plus(tally{1, usageOf(span)})
		b.onSpan(span)
	}
	return nil
}

func (b *backend) receiveMetrics(body []byte) error {
	md, err := new(pmetric.ProtoUnmarshaler).UnmarshalMetrics(body)
	if err != nil {
		return err
	}
	for _, resource := range md.ResourceMetrics().All() {
		for _, scope := range resource.ScopeMetrics().All() {
			for _, metric := range scope.Metrics().All() {
				for _, point := range metric.Sum().DataPoints().All() {
					b.sums[metric.Name()] += point.IntValue()
				}
			}
		}
	}
	return nil
}

// await waits for as many spans as want has in what read returns, and then compares them.
func (b *backend) await(ctx context.Context, want tally, read func() tally) error {
	var got tally
	mismatch := func() error { return fmt.Errorf("the backend has %+v, want %+v", got, want) }
	err := poll(ctx, func() error {
		if b.locked(func() { got = read() }); got.Spans < want.Spans {
			return mismatch()
		}
		return nil
	})
	if err == nil && got != want {
		return mismatch()
	}
	return err
}

// distinctSpans keeps one copy of each span, as a backend that indexes them by id does.
type distinctSpans struct {
	seen    map[pcommon.SpanID]usage
	byTrace map[pcommon.TraceID]tally
	all     tally
	// differing counts the copies whose tokens were not those of the first.
	differing int
}

func (b *backend) keepDistinct() *distinctSpans {
	d := &distinctSpans{seen: map[pcommon.SpanID]usage{}, byTrace: map[pcommon.TraceID]tally{}}
	b.locked(func() { b.onSpan = d.add })
	return d
}

func (d *distinctSpans) add(span ptrace.Span) {
	one := tally{1, usageOf(span)}
	if first, again := d.seen[span.SpanID()]; again {
		if first != one.Tokens {
			d.differing++
		}
		return
	}
	d.seen[span.SpanID()] = one.Tokens
	d.all, d.byTrace[span.TraceID()] = d.all.plus(one), d.byTrace[span.TraceID()].plus(one)
}
