package spanrow

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// A wantedForm is the error of a field that has another.
type wantedForm string

func (w wantedForm) Error() string { return string(w) }

const (
	wantObject      wantedForm = "a JSON object"
	wantNanoseconds wantedForm = "a whole number of nanoseconds"
	wantMoment      wantedForm = "a time such as 2026-01-31T12:00:00Z"
)

// value is a field of any JSON type.
type value struct{ gjson.Result }

func (v *value) UnmarshalJSON(text []byte) error {
	v.Result = gjson.ParseBytes(text)
	return nil
}

// object is a field that is a JSON object or null.
type object struct{ gjson.Result }

func (o *object) UnmarshalJSON(text []byte) error {
	o.Result = gjson.ParseBytes(text)
	if !o.IsObject() && o.Type != gjson.Null {
		return wantObject
	}
	return nil
}

// nanoseconds is a number that may be in quotes, as ClickHouse writes those of 64 bits.
type nanoseconds pcommon.Timestamp

func (n *nanoseconds) UnmarshalJSON(text []byte) error {
	if string(text) == "null" {
		return nil
	}
	digits := strings.Trim(string(text), `"`)
	if whole, err := strconv.ParseUint(digits, 10, 63); err == nil {
		*n = nanoseconds(whole)
		return nil
	}
	// Tools that hold every number in a double write 1.7e18.
	f, err := strconv.ParseFloat(digits, 64)
	if err != nil || f < 0 || f >= math.MaxInt64 || f != math.Trunc(f) {
		return wantNanoseconds
	}
	*n = nanoseconds(f)
	return nil
}

// moment is a date and time, in UTC unless it has a zone, or a count since 1970.
type moment pcommon.Timestamp

var momentLayouts = []string{time.RFC3339Nano, "2006-01-02T15:04:05.999999999Z0700", "2006-01-02T15:04:05.999999999"}

func (m *moment) UnmarshalJSON(text []byte) error {
	written := strings.Replace(gjson.ParseBytes(text).Str, " ", "T", 1)
	for _, layout := range momentLayouts {
		if t, err := time.Parse(layout, written); err == nil {
			if t.Unix() > 0 { // Go writes the year 1 for no time
				*m = moment(t.UnixNano())
			}
			return nil
		}
	}
	var count nanoseconds
	if count.UnmarshalJSON(text) != nil {
		return wantMoment
	}
	// pandas counts in seconds, milli-, micro- or nanoseconds. Only one of them gives a time in this era.
	const leastNanoseconds = 9e15
	for count > 0 && count < leastNanoseconds {
		count *= 1000
	}
	*m = moment(count)
	return nil
}

func setTimes[T moment | nanoseconds](span ptrace.Span, start, end T) {
	span.SetStartTimestamp(pcommon.Timestamp(start))
	span.SetEndTimestamp(pcommon.Timestamp(end))
}

// lastWord makes "client" of Client, SpanKind.CLIENT and SPAN_KIND_CLIENT.
func lastWord(name string) string { return strings.ToLower(name[strings.LastIndexAny(name, "._")+1:]) }

// KindNamed returns the span kind of this name, in any SDK's spelling.
func KindNamed(name string) ptrace.SpanKind {
	for kind := ptrace.SpanKindInternal; kind <= ptrace.SpanKindConsumer; kind++ {
		if strings.EqualFold(kind.String(), lastWord(name)) {
			return kind
		}
	}
	return ptrace.SpanKindUnspecified
}

// SetStatus takes the name of the code in any SDK's spelling.
func SetStatus(span ptrace.Span, code, message string) {
	span.Status().SetMessage(message)
	switch lastWord(code) {
	case "ok":
		span.Status().SetCode(ptrace.StatusCodeOk)
	case "error":
		span.Status().SetCode(ptrace.StatusCodeError)
	}
}

func appendEvent[T moment | nanoseconds](span ptrace.Span, name string, at T) ptrace.SpanEvent {
	event := span.Events().AppendEmpty()
	event.SetName(name)
	event.SetTimestamp(pcommon.Timestamp(at))
	return event
}

// appendSpan gives the span a resource and a scope of its own, as rows of many processes may be mixed.
func appendSpan(traces ptrace.Traces, name string) (pcommon.Map, pcommon.InstrumentationScope, ptrace.Span) {
	resource := traces.ResourceSpans().AppendEmpty()
	scope := resource.ScopeSpans().AppendEmpty()
	span := scope.Spans().AppendEmpty()
	span.SetName(name)
	return resource.Resource().Attributes(), scope.Scope(), span
}
