package main

import (
	"cmp"
	"iter"
	"slices"
	"unique"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard"
)

// labels keeps the values of a few attributes until the spans have been judged.
// The zero value keeps none.
type labels struct {
	keys    []string
	byTrace map[trace.TraceID][]label
}

type label struct {
	labelPlace
	value unique.Handle[string]
}

type labelPlace struct {
	span       trace.SpanID
	key        int32 // an index in keys
	onResource bool
}

func newLabels(keys []string) labels { return labels{keys, map[trace.TraceID][]label{}} }

func (l *labels) needs(key string) bool { return slices.Contains(l.keys, key) }

func (l *labels) add(span *genaiguard.Span) {
	for i, key := range l.keys {
		keep := func(v attribute.Value, onResource bool) {
			if text := v.String(); text != "" {
				l.byTrace[span.TraceID] = append(l.byTrace[span.TraceID], label{labelPlace{span.SpanID, int32(i), onResource}, unique.Make(text)})
			}
		}
		if at := slices.IndexFunc(span.Attributes, func(kv attribute.KeyValue) bool { return string(kv.Key) == key }); at >= 0 {
			keep(span.Attributes[at].Value, false)
		}
		if v, found := span.Resource.Set().Value(attribute.Key(key)); found {
			keep(v, true)
		}
	}
}

// spans yields a trace's spans, each with a value for every key: its own, else its nearest
// ancestor's, else its resource's. The values are valid until the next span.
func (l *labels) spans(t *genaiguard.TraceReport) iter.Seq2[*genaiguard.SpanReport, []string] {
	return func(yield func(*genaiguard.SpanReport, []string) bool) {
		kept := make(map[labelPlace]string, len(l.byTrace[t.TraceID]))
		for _, label := range l.byTrace[t.TraceID] {
			kept[label.labelPlace] = label.value.Value()
		}
		delete(l.byTrace, t.TraceID)

		// inherited has a row of values for each depth on the way down to the span, after an empty one.
		width := len(l.keys)
		inherited, values := make([]string, width), make([]string, width)
		for i := range t.Tree {
			span := &t.Tree[i]
			above := span.Depth * width
			inherited = inherited[:above+width]
			for key := range width {
				value := cmp.Or(kept[labelPlace{span.SpanID, int32(key), false}], inherited[above+key])
				inherited = append(inherited, value)
				values[key] = cmp.Or(value, kept[labelPlace{span.SpanID, int32(key), true}])
			}
			if !yield(span, values) {
				return
			}
		}
	}
}
