//go:build unix

package benchmark

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/internal/recorded"
)

// resultKey matches the attributes that instrumentation knows only at a span's end.
var resultKey = regexp.MustCompile(`usage|token_count|response|output|completion|result|error`)

// rehearse prepares a recording's starts and ends, in their order. Unlike
// recorded.Player it leaves nothing for the run to work out, which would flatter
// the guard, and each run has new ids and times.
func rehearse(spans []genaiguard.Span, provider trace.TracerProvider) (moves []func()) {
	contexts := map[trace.SpanID]*context.Context{}
	var start func(trace.SpanID) *context.Context
	start = func(id trace.SpanID) *context.Context {
		i := slices.IndexFunc(spans, func(s genaiguard.Span) bool { return s.SpanID == id })
		if i < 0 {
			return &background
		}
		if s := spans[i]; contexts[id] == nil {
			parent, ctx, tracer := start(s.ParentID), new(context.Context), provider.Tracer(s.Scope)
			options := []trace.SpanStartOption{trace.WithAttributes(attributesAt(s, false)...)}
			contexts[id], moves = ctx, append(moves, func() { *ctx, _ = tracer.Start(*parent, s.Name, options...) })
		}
		return contexts[id]
	}
	byStart := slices.SortedStableFunc(slices.Values(spans), func(a, b genaiguard.Span) int { return a.Start.Compare(b.Start) })
	for _, s := range spans {
		for ; len(byStart) > 0 && byStart[0].Start.Before(s.End); byStart = byStart[1:] {
			start(byStart[0].SpanID)
		}
		ctx, closing := start(s.SpanID), step{end: attributesAt(s, true), events: s.Events}
		moves = append(moves, func() { closing.finish(trace.SpanFromContext(*ctx)) })
	}
	return moves
}

func attributesAt(s genaiguard.Span, end bool) []attribute.KeyValue {
	return slices.DeleteFunc(slices.Clone(s.Attributes), func(kv attribute.KeyValue) bool {
		return resultKey.MatchString(string(kv.Key)) != end
	})
}

func recordingsByFramework(tb testing.TB) map[string][]recorded.File {
	files, err := recorded.Load("../testdata/recorded")
	if err != nil {
		tb.Fatal(err)
	}
	byFramework := map[string][]recorded.File{}
	for _, file := range files {
		framework := file.Name[:strings.IndexAny(file.Name, "-_67")]
		framework = strings.TrimSuffix(framework, "latest")
		byFramework[framework] = append(byFramework[framework], file)
	}
	return byFramework
}

func inTurn(files []recorded.File, provider trace.TracerProvider) func(n int) {
	var runs [][]func()
	for _, file := range files {
		runs = append(runs, rehearse(file.Spans, provider))
	}
	return func(n int) {
		for i := range n {
			for _, move := range runs[i%len(runs)] {
				move()
			}
		}
	}
}

func BenchmarkRecordings(b *testing.B) {
	byFramework := recordingsByFramework(b)
	for _, framework := range slices.Sorted(maps.Keys(byFramework)) {
		b.Run(framework, func(b *testing.B) {
			compare(b, func(provider trace.TracerProvider) func(int) { return inTurn(byFramework[framework], provider) })
		})
	}
}
