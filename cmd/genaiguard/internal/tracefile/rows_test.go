package tracefile

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// spanNames reads text in which # stands for a span, named a, b and so on, as the function writes it.
func spanNames(t *testing.T, text string, span func(name string) string) (names string, summary Summary, err error) {
	t.Helper()
	for name := 'a'; strings.Contains(text, "#"); name++ {
		text = strings.Replace(text, "#", span(string(name)), 1)
	}
	summary, err = Read(t.Context(), strings.NewReader(text), Filter{}, func(traces ptrace.Traces) error {
		for _, s := range Spans(traces) {
			names += s.Name()
		}
		return nil
	})
	return names, summary, err
}

func named(format string) func(string) string {
	return func(name string) string { return fmt.Sprintf(format, name) }
}

var (
	langfuseRow   = named(`{"id":"1","traceId":"1","type":"SPAN","startTime":"2026-01-01T00:00:00Z","name":%q}`)
	mlflowRow     = named(`{"trace_id":"1","span_id":"1","start_time_unix_nano":1,"attributes":{},"name":%q}`)
	phoenixRow    = named(`{"context":{"trace_id":"1","span_id":"1"},"span_kind":"LLM","start_time":1,"name":%q}`)
	clickHouseRow = named(`{"TraceId":"1","SpanId":"1","SpanAttributes":{},"SpanName":%q}`)
	zipkinRow     = named(`{"traceId":"1","id":"1","tags":{},"name":%q}`)
	bareOTLPRow   = named(`{"trace_id":"0102030405060708090a0b0c0d0e0f10","span_id":"0102030405060708","start_time_unix_nano":1,"name":%q,` +
		`"attributes":[{"key":"k","value":{"int_value":1,"string_value":null}}]}`)

	goLine     = named(`{"Name":%q,"SpanContext":{"TraceID":"1","SpanID":"1"},"Parent":{}}`)
	goIndented = named("{\n\t\"Name\": %q,\n\t\"SpanContext\": {\n\t\t\"TraceID\": \"1\",\n\t\t\"SpanID\": \"1\"\n\t},\n\t\"Parent\": {}\n}")
	pythonSpan = named("{\n    \"name\": %q,\n    \"context\": {\n        \"trace_id\": \"1\",\n        \"span_id\": \"1\"\n    },\n    \"start_time\": 1\n}")

	consoleSpans = map[string]func(string) string{"Go": goLine, "Go, indented": goIndented, "Python": pythonSpan}
)

func TestRowsAreFoundInTheirEnvelopes(t *testing.T) {
	for name, c := range map[string]struct {
		text string
		span func(string) string
	}{
		"Langfuse trace":              {`{"id":"1","observations":[#,#],"scores":[]}`, langfuseRow},
		"Langfuse traces":             {`[{"id":"0","observations":[]},{"id":"1","observations":[#,#]}]`, langfuseRow},
		"Langfuse download":           {`{"trace":{"id":"1"},"observations":[#,#]}`, langfuseRow},
		"Langfuse download, repeated": {`{"trace":{"id":"1","observations":[#,#]},"observations":[#,#]}`, langfuseRow},
		"Langfuse API":                {`{"data":[#,#],"meta":{"page":1}}`, langfuseRow},
		"Langfuse blob storage":       {"#\n#\n", langfuseRow},
		"MLflow trace":                {`{"info":{},"data":{"spans":[#,#]}}`, mlflowRow},
		"MLflow search":               {`{"traces":[{"data":{"spans":[#]}},{"data":{"spans":[]}},{"data":{"spans":[#]}}]}`, mlflowRow},
		"MLflow dataframe":            {`[{"trace_id":"1","trace":"{}","spans":[#,#]}]`, mlflowRow},
		"Phoenix API":                 {`{"data":[#,#],"next_cursor":null}`, phoenixRow},
		"Phoenix OTLP API":            {`{"data":[#,#]}`, bareOTLPRow},
		"ClickHouse JSON":             {`{"meta":[{"name":"TraceId"}],"data":[#,#],"rows":2}`, clickHouseRow},
		"Zipkin traces":               {`[[#],[#]]`, zipkinRow},
		"Go spans in an array":        {"[\n#,\n#\n]", goLine},
		"Python spans in an envelope": {`{"spans":[#,#]}`, pythonSpan},
	} {
		t.Run(name, func(t *testing.T) {
			if got, summary, err := spanNames(t, c.text, c.span); got != "ab" || summary.OtherLines != 0 || err != nil {
				t.Errorf("got spans %q, %+v, error %v", got, summary, err)
			}
		})
	}
}

func TestConsoleSpansAreFoundAmongOtherOutput(t *testing.T) {
	for name, span := range consoleSpans {
		for text, otherLines := range map[string]int{
			"#\n#\n":                                              0,
			"#\r\n\r\n#":                                          0,
			"[INFO] ready\n#\n{'a': 1}\n#\nbye":                   3,
			"{\"level\":\"info\"}\n#\n#\n":                        1,
			"an answer in progress#\n and on#\n":                  2,
			"\n\x1b[1mbold\x1b[0m\n#\n#\n":                        1,
			"{\n    \"name\": \"tool\"\n}\n#\n#\n":                3,
			strings.Repeat("chatter\n", bufferBytes/4) + "#\n#\n": bufferBytes / 4,
		} {
			if got, summary, err := spanNames(t, text, span); got != "ab" || summary.OtherLines != otherLines || err != nil {
				t.Errorf("%s in %.40q: got spans %q, %+v, error %v", name, text, got, summary, err)
			}
		}
	}
}

func TestAGoSpanWithItsFieldsMovedIsNotTakenForOtherOutput(t *testing.T) {
	got, summary, err := spanNames(t, "#\n"+`{"Parent":{},"SpanContext":{"TraceID":"1","SpanID":"2"},"Name":"b"}`, goLine)
	if got != "ab" || summary.OtherLines != 0 || err != nil {
		t.Errorf("got spans %q, %+v, error %v", got, summary, err)
	}
}

func TestConsoleOutputCutAnywhereSaysSo(t *testing.T) {
	for name, span := range consoleSpans {
		last := span("b")
		for kept := 1; kept < len(last); kept++ {
			if got, _, err := spanNames(t, "#\n"+last[:kept], span); got != "a" || !errors.Is(err, ErrCut) {
				t.Errorf("%s cut after %q: got spans %q, error %v", name, last[:kept], got, err)
			}
		}
	}
}

func TestABrokenConsoleSpanHasItsPosition(t *testing.T) {
	_, _, err := spanNames(t, "ready\n"+strings.Replace(pythonSpan("a"), ": 1\n", ": one\n", 1), nil)
	if diff := cmp.Diff("line 8 (byte 115): "+errBrokenJSON.Error(), fmt.Sprint(err)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestPythonsNumbersThatJSONLacksAreRead(t *testing.T) {
	for _, number := range []string{"NaN", "Infinity", "-Infinity"} {
		if got, _, err := spanNames(t, strings.Replace(pythonSpan("a"), ": 1\n", ": 1,\n    \"attributes\": {\n        \"score\": "+number+"\n    }\n", 1), nil); got != "a" || err != nil {
			t.Errorf("%s: got spans %q, error %v", number, got, err)
		}
	}
}
