// Package recorded loads the traces in testdata, and plays spans through a real
// TracerProvider. It serves the project's tests and measurements.
package recorded

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard"
)

// File is one trace file and what is expected of it.
type File struct {
	Name string
	// Spans is in the order in which they ended.
	Spans []genaiguard.Span

	Billed, Total genaiguard.Usage
	Limit, Source string
	// Details has the cached and reasoning tokens that must survive, where the spans hold them.
	Details genaiguard.Usage
	// Doubt says whether a span must be in doubt, or must not be. Nil means either.
	Doubt *bool
	// UsageRules and ToolIDs are nil where nothing is expected of them.
	UsageRules, ToolIDs map[string]int
}

// HasTwoClocks reports whether the file cannot be played in one process.
func (f *File) HasTwoClocks() bool { return strings.HasPrefix(f.Name, "skew-") }

// Load reads every file that the expected.json of a folder lists.
func Load(folder string) ([]File, error) {
	index, err := os.ReadFile(filepath.Join(folder, "expected.json"))
	if err != nil {
		return nil, err
	}
	var expected map[string]struct {
		Billed, Total [2]int64
		Limit, Source string
		CacheRead     int64 `json:"cache_read"`
		CacheWrite    int64 `json:"cache_write"`
		Reasoning     int64
		Doubt         *bool
		UsageRules    map[string]int `json:"usage_rules"`
		ToolIDs       map[string]int `json:"tool_ids"`
	}
	if err := json.Unmarshal(index, &expected); err != nil {
		return nil, fmt.Errorf("%s: %w", folder, err)
	}
	var files []File
	for _, name := range slices.Sorted(maps.Keys(expected)) {
		text, err := os.ReadFile(filepath.Join(folder, name))
		if err != nil {
			return nil, err
		}
		e := expected[name]
		files = append(files, File{
			Name: name, Spans: spansOf(gjson.ParseBytes(text)),
			Billed:  genaiguard.Usage{InputTokens: e.Billed[0], OutputTokens: e.Billed[1]},
			Total:   genaiguard.Usage{InputTokens: e.Total[0], OutputTokens: e.Total[1]},
			Details: genaiguard.Usage{CacheReadTokens: e.CacheRead, CacheWriteTokens: e.CacheWrite, ReasoningTokens: e.Reasoning},
			Limit:   e.Limit, Source: e.Source, Doubt: e.Doubt, UsageRules: e.UsageRules, ToolIDs: e.ToolIDs,
		})
	}
	return files, nil
}

// spansOf reads just the OTLP/JSON that testdata holds, which keeps pdata out of
// the library's module.
func spansOf(doc gjson.Result) []genaiguard.Span {
	var byScope [][]genaiguard.Span
	for _, process := range doc.Get("resourceSpans").Array() {
		from := resource.NewSchemaless(attributesOf(process.Get("resource"))...)
		for _, scope := range process.Get("scopeSpans").Array() {
			var spans []genaiguard.Span
			for _, s := range scope.Get("spans").Array() {
				span := spanOf(s)
				span.Resource, span.Scope, span.ScopeVersion = from, scope.Get("scope.name").Str, scope.Get("scope.version").Str
				spans = append(spans, span)
			}
			byScope = append(byScope, spans)
		}
	}
	return inOrderOfEnds(byScope)
}

// inOrderOfEnds merges the scopes. Within one, the order of the file is more exact
// than the timestamps.
func inOrderOfEnds(byScope [][]genaiguard.Span) (merged []genaiguard.Span) {
	for {
		next := -1
		for i, spans := range byScope {
			if len(spans) > 0 && (next < 0 || spans[0].End.Before(byScope[next][0].End)) {
				next = i
			}
		}
		if next < 0 {
			return merged
		}
		merged, byScope[next] = append(merged, byScope[next][0]), byScope[next][1:]
	}
}

func spanOf(s gjson.Result) genaiguard.Span {
	const statusError, remoteParentFlag = 2, 0x200
	span := genaiguard.Span{
		Name:  s.Get("name").Str,
		Start: time.Unix(0, s.Get("startTimeUnixNano").Int()), End: time.Unix(0, s.Get("endTimeUnixNano").Int()),
		Failed:       s.Get("status.code").Int() == statusError,
		RemoteParent: s.Get("flags").Int()&remoteParentFlag != 0,
		Attributes:   attributesOf(s),
	}
	// An absent id is the zero id.
	span.TraceID, _ = trace.TraceIDFromHex(s.Get("traceId").Str)
	span.SpanID, _ = trace.SpanIDFromHex(s.Get("spanId").Str)
	span.ParentID, _ = trace.SpanIDFromHex(s.Get("parentSpanId").Str)
	for _, event := range s.Get("events").Array() {
		span.Events = append(span.Events, sdktrace.Event{Name: event.Get("name").Str, Attributes: attributesOf(event)})
	}
	return span
}

func attributesOf(owner gjson.Result) (attrs []attribute.KeyValue) {
	for _, kv := range owner.Get("attributes").Array() {
		attrs = append(attrs, attribute.KeyValue{Key: attribute.Key(kv.Get("key").Str), Value: valueOf(kv.Get("value"))})
	}
	return attrs
}

func valueOf(v gjson.Result) attribute.Value {
	fields := v.Map()
	switch {
	case fields["intValue"].Exists():
		return attribute.Int64Value(fields["intValue"].Int())
	case fields["doubleValue"].Exists():
		return attribute.Float64Value(fields["doubleValue"].Num)
	case fields["boolValue"].Exists():
		return attribute.BoolValue(fields["boolValue"].Bool())
	case fields["arrayValue"].Exists():
		var items []attribute.Value
		for _, item := range v.Get("arrayValue.values").Array() {
			items = append(items, valueOf(item))
		}
		return attribute.SliceValue(items...)
	default:
		return attribute.StringValue(fields["stringValue"].Str)
	}
}
