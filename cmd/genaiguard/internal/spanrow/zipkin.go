package spanrow

import (
	"errors"
	"maps"
	"slices"

	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/translator/zipkin/zipkinv2"
	"github.com/openzipkin/zipkin-go/model"
	"github.com/tidwall/gjson"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

var errZipkinField = errors.New(`an id, a time, an endpoint or a tag is not as version 2 of the API has it`)

// isZipkinSpan is false for version 1, whose tags the translator would pass over.
func isZipkinSpan(r *Row) bool {
	return r.Has("traceId", "id") && (r.Has("localEndpoint") || r.Get("tags").IsObject() || r.Get("timestamp").Type == gjson.Number) &&
		!r.Has("binaryAnnotations")
}

// appendZipkinSpan translates one span at a time. Given more, the translator would put all
// the processes of a service under one resource, and shuffle their spans.
func appendZipkinSpan(traces ptrace.Traces, r *Row) error {
	var from model.SpanModel
	if from.UnmarshalJSON(r.JSON()) != nil {
		return errZipkinField
	}
	if len(from.Tags) > MaxAttributes {
		return errManyAttributes
	}
	// The translator fails on an annotation with two bars that is not in the Collector's own form.
	var plain []model.Annotation
	translated, err := zipkinv2.ToTranslator{}.ToTraces([]*model.SpanModel{&from})
	if err != nil {
		plain, from.Annotations = from.Annotations, nil
		if translated, err = (zipkinv2.ToTranslator{}).ToTraces([]*model.SpanModel{&from}); err != nil {
			return errZipkinField
		}
	}
	resource := translated.ResourceSpans().At(0)
	span := resource.ScopeSpans().At(0).Spans().At(0)
	if from.Duration == 0 {
		span.SetEndTimestamp(0) // Zipkin has not seen it end
	}
	for _, a := range plain {
		appendEvent(span, a.Value, moment(a.Timestamp.UnixNano()))
	}
	sortKeys(resource.Resource().Attributes())
	sortKeys(span.Attributes())
	resource.MoveTo(traces.ResourceSpans().AppendEmpty())
	return nil
}

// sortKeys gives the same output on every run, where the translator ranges over a Go map.
func sortKeys(attributes pcommon.Map) {
	values := maps.Collect(attributes.All())
	sorted := pcommon.NewMap()
	for _, key := range slices.Sorted(maps.Keys(values)) {
		values[key].CopyTo(sorted.PutEmpty(key))
	}
	sorted.MoveTo(attributes)
}
