package tracefile

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// jaegerSpan is a span as the Jaeger UI downloads it. Jaeger exports no reader for this form.
type jaegerSpan struct {
	TraceID       string            `json:"traceID"`
	SpanID        string            `json:"spanID"`
	ParentSpanID  string            `json:"parentSpanID"`
	OperationName string            `json:"operationName"`
	References    []jaegerReference `json:"references"`
	StartTime     jaegerTime        `json:"startTime"`
	Duration      jaegerTime        `json:"duration"`
	Tags          jaegerTags        `json:"tags"`
	Logs          []jaegerLog       `json:"logs"`
	ProcessID     string            `json:"processID"`
}

type jaegerReference struct {
	RefType string `json:"refType"`
	TraceID string `json:"traceID"`
	SpanID  string `json:"spanID"`
}

type jaegerLog struct {
	Timestamp jaegerTime `json:"timestamp"`
	Fields    jaegerTags `json:"fields"`
}

type jaegerProcess struct {
	ServiceName string     `json:"serviceName"`
	Tags        jaegerTags `json:"tags"`
}

var (
	errJaegerField = errors.New(`a value has the wrong type for a Jaeger download`)
	errJaegerTime  = errors.New("a time or duration must be a whole number of microseconds, not negative")
	errJaegerID    = errors.New(`has a "traceID" or "spanID" that is missing or not hex`)
)

func isJaegerSpan(text []byte) bool {
	return gjson.GetBytes(text, "spanID").Exists() || gjson.GetBytes(text, "operationName").Exists()
}

func readJaegerSpan(in *jsonStream, spans *[]jaegerSpan) error {
	*spans = append(*spans, jaegerSpan{})
	return withoutQuotes(json.UnmarshalDecode(in.Decoder, &(*spans)[len(*spans)-1]))
}

func withoutQuotes(err error) error {
	for _, own := range []error{errManyTags, errJaegerTime} {
		if errors.Is(err, own) {
			return own
		}
	}
	if _, ok := errors.AsType[*json.SemanticError](err); ok {
		return errJaegerField
	}
	return err
}

// jaegerToOTLP undoes what Jaeger does to a span that it receives as OTLP.
func jaegerToOTLP(spans []jaegerSpan, processesJSON string) (ptrace.Traces, error) {
	traces := ptrace.NewTraces()
	var processes map[string]jaegerProcess
	err := json.Unmarshal([]byte(cmp.Or(processesJSON, "null")), &processes, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if err != nil {
		return traces, withoutQuotes(err)
	}
	resources := map[string]ptrace.ResourceSpans{}
	for i, from := range spans {
		resource, ok := resources[from.ProcessID]
		if !ok {
			resource = traces.ResourceSpans().AppendEmpty()
			resources[from.ProcessID] = resource
			processes[from.ProcessID].copyTo(resource.Resource().Attributes())
		}
		span := ptrace.NewSpan()
		if !from.copyTo(span) {
			return traces, fmt.Errorf("span %d of the Jaeger trace that starts here %w", i+1, errJaegerID)
		}
		span.MoveTo(scopeFor(resource, span.Attributes()).Spans().AppendEmpty())
	}
	return traces, nil
}

func (p jaegerProcess) copyTo(attributes pcommon.Map) {
	copyTags(p.Tags, attributes)
	if p.ServiceName != "" {
		attributes.PutStr("service.name", p.ServiceName)
	}
}

// copyTo reports whether the span's ids are sound.
func (s jaegerSpan) copyTo(span ptrace.Span) bool {
	span.SetName(s.OperationName)
	span.SetStartTimestamp(pcommon.Timestamp(s.StartTime))
	span.SetEndTimestamp(pcommon.Timestamp(s.StartTime + s.Duration))
	copyTags(s.Tags, span.Attributes())
	restoreSpanFields(span)
	for _, log := range s.Logs {
		event := span.Events().AppendEmpty()
		event.SetTimestamp(pcommon.Timestamp(log.Timestamp))
		copyTags(log.Fields, event.Attributes())
		event.SetName(takeTag(event.Attributes(), "event"))
	}

	var traceID pcommon.TraceID
	var spanID, parentID pcommon.SpanID
	ok := s.TraceID != "" && s.SpanID != "" &&
		jaegerID(traceID[:], s.TraceID) && jaegerID(spanID[:], s.SpanID) && jaegerID(parentID[:], s.ParentSpanID)
	span.SetTraceID(traceID)
	span.SetSpanID(spanID)
	span.SetParentSpanID(parentID)
	return ok && s.copyReferences(span)
}

// copyReferences takes the first CHILD_OF in the same trace as the parent, and the others as links.
func (s jaegerSpan) copyReferences(span ptrace.Span) bool {
	for _, ref := range s.References {
		var traceID pcommon.TraceID
		var spanID pcommon.SpanID
		if !jaegerID(traceID[:], ref.TraceID) || !jaegerID(spanID[:], ref.SpanID) {
			return false
		}
		sameTrace := traceID == span.TraceID() || traceID.IsEmpty()
		if ref.RefType == "CHILD_OF" && sameTrace && (span.ParentSpanID().IsEmpty() || span.ParentSpanID() == spanID) {
			span.SetParentSpanID(spanID)
			continue
		}
		link := span.Links().AppendEmpty()
		link.SetTraceID(traceID)
		link.SetSpanID(spanID)
	}
	return true
}

// jaegerID restores the leading zeros that Jaeger leaves out.
func jaegerID(id []byte, text string) bool {
	missing := hex.EncodedLen(len(id)) - len(text)
	if missing < 0 {
		return false
	}
	_, err := hex.Decode(id, []byte(strings.Repeat("0", missing)+text))
	return err == nil
}

// jaegerTime is written in microseconds, and held in nanoseconds.
type jaegerTime uint64

func (t *jaegerTime) UnmarshalJSON(text []byte) error {
	microseconds, ok := parseWhole(text)
	if !ok || microseconds < 0 || microseconds > math.MaxInt64/1000 {
		return errJaegerTime
	}
	*t = jaegerTime(microseconds * 1000)
	return nil
}
