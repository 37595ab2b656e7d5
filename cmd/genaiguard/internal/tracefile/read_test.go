package tracefile

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zstd"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"golang.org/x/text/encoding/unicode"

	"github.com/genaiguard/genaiguard/cmd/genaiguard/internal/spanrow"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Both fixtures hold the same span. The OTLP one is in the strict form, so pdata alone says what it means.
var (
	otlp     = string(must(os.ReadFile("testdata/chat.otlp.json")))
	jaeger   = string(must(os.ReadFile("testdata/chat.jaeger.json")))
	expected = must(new(ptrace.JSONUnmarshaler).UnmarshalTraces([]byte(otlp)))
	line     = written(WriteJSON, expected)
	protobuf = written(WriteProtobuf, expected)
)

func written(write func(io.Writer, ptrace.Traces) error, traces ptrace.Traces) string {
	var out strings.Builder
	return must(&out, write(&out, traces)).String()
}

// edited is the OTLP fixture with each old text replaced by the new one after it.
func edited(oldNew ...string) string {
	for i := 0; i < len(oldNew); i += 2 {
		if !strings.Contains(otlp, oldNew[i]) {
			panic("the fixture has no " + oldNew[i])
		}
	}
	return strings.NewReplacer(oldNew...).Replace(otlp)
}

func zipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	must(io.WriteString(w, text))
	return must(&out, w.Close()).String()
}

func zstded(text string) string {
	return string(must(zstd.NewWriter(nil)).EncodeAll([]byte(text), nil))
}

func framed(message string) string {
	return string(binary.BigEndian.AppendUint32(nil, uint32(len(message)))) + message
}

func utf16(order unicode.Endianness, text string) string {
	return must(unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text))
}

func readAsLines(ctx context.Context, r io.Reader, keep Filter) (lines string, summary Summary, err error) {
	var out strings.Builder
	summary, err = Read(ctx, r, keep, func(traces ptrace.Traces) error { return WriteJSON(&out, traces) })
	return out.String(), summary, err
}

func TestEveryFormReadsAsTheSameSpans(t *testing.T) {
	for name, c := range map[string]struct {
		input  string
		copies int
	}{
		"one document":            {otlp, 1},
		"blank lines":             {"\n\n" + otlp + "\n\n", 1},
		"array":                   {"[" + otlp + "," + otlp + "]", 2},
		"JSON lines":              {line + line + strings.TrimSpace(line), 3},
		"result":                  {`{"result":` + otlp + `}{"result":` + otlp + `}`, 2},
		"Tempo API v2":            {`{"trace":` + otlp + `,"metrics":{}}`, 1},
		"Tempo download":          {edited("resourceSpans", "batches", "scopeSpans", "instrumentationLibrarySpans", `"scope"`, `"instrumentationLibrary"`), 1},
		"snake case":              {edited("resourceSpans", "resource_spans", "traceId", "trace_id", "intValue", "int_value"), 1},
		"upper-case hex":          {edited("00fbff00000000b2", "00FBFF00000000B2", "3e5a6b7c8d9eaf", "3E5A6B7C8D9EAF"), 1},
		"base64":                  {edited("00fbff00000000b2", "APv/AAAAALI=", "00000000000000fbff3e5a6b7c8d9eaf", "AAAAAAAAAPv/PlprfI2erw=="), 1},
		"base64 for URLs":         {edited("00fbff00000000b2", "APv_AAAAALI", "+/8=", "-_8"), 1},
		"escapes":                 {edited("00fbff00000000b2", `APv\/AAAAALI\u003d`, `"name"`, `"n\u0061me"`, "é", `\u00e9`), 1},
		"enum names":              {edited(`"kind": 3`, `"kind": "SPAN_KIND_CLIENT"`, `"code": 2`, `"code": "STATUS_CODE_ERROR"`), 1},
		"bare numbers":            {edited(`"120"`, "120.0", `"1700000000001000000"`, "1700000000001000000"), 1},
		"nulls":                   {edited(`"kind"`, `"traceState": null, "kind"`), 1},
		"unknown fields":          {edited(`"kind"`, `"": 1, "future": {"spans": [1]}, "kind"`), 1},
		"CRLF":                    {edited("\n", "\r\n"), 1},
		"byte-order mark":         {"\uFEFF" + otlp, 1},
		"UTF-16":                  {utf16(unicode.LittleEndian, otlp), 1},
		"UTF-16, big-endian":      {utf16(unicode.BigEndian, otlp), 1},
		"gzip, two members":       {zipped(line) + zipped(line), 2},
		"gzip of UTF-16":          {zipped(utf16(unicode.LittleEndian, otlp)), 1},
		"protobuf":                {protobuf + protobuf, 2},
		"gzip of protobuf":        {zipped(protobuf), 1},
		"zstd":                    {zstded(line + line), 2},
		"pzstd":                   {"\x50\x2a\x4d\x18\x01\x00\x00\x00x" + zstded(line), 1},
		"zstd of framed protobuf": {zstded(framed(protobuf)) + zstded(framed(protobuf)), 2},
		"zstd batches of JSON":    {strings.Repeat(framed(zstded(strings.TrimSpace(line))), 3), 3},
		"zstd batches of proto":   {strings.Repeat(framed(zstded(protobuf)), 3), 3},
		"file exporter, proto":    {framed(protobuf) + framed(protobuf), 2},
		"Jaeger download":         {`{"data":[` + jaeger + "," + jaeger + `],"total":0,"errors":null}`, 2},
		"bare Jaeger trace":       {jaeger, 1},
		"Jaeger, loose numbers":   {strings.NewReplacer(": 2000,", ": 2000.0,", "1700000000001000", `"1700000000001000"`, "120", `"120"`).Replace(jaeger), 1},
		"no spans":                {`{"data":[]}`, 0},
	} {
		t.Run(name, func(t *testing.T) {
			got, _, err := readAsLines(t.Context(), iotest.OneByteReader(strings.NewReader(c.input)), Filter{})
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(strings.Repeat(line, c.copies), got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestValuesSurviveARoundTrip(t *testing.T) {
	for _, value := range []string{
		`{"doubleValue":1.23456789e-7}`, `{"doubleValue":0.1234567890123}`, `{"doubleValue":"NaN"}`, `{"doubleValue":0}`,
		`{"intValue":"-9223372036854775808"}`, `{"stringValue":""}`, `{"boolValue":false}`, `{}`,
		`{"arrayValue":{"values":[{"kvlistValue":{"values":[{"key":"k","value":{"intValue":"1"}}]}}]}}`,
	} {
		got, _, err := readAsLines(t.Context(), strings.NewReader(edited(`{"boolValue": true}`, value)), Filter{})
		if want := `{"key":"streamed","value":` + value + "}"; err != nil || !strings.Contains(strings.ReplaceAll(got, "e-07", "e-7"), want) {
			t.Errorf("want %s, got %s, error %v", want, got, err)
		}
	}
}

// A record of 123 bytes starts with a newline and a brace.
func TestProtobufThatStartsLikeJSON(t *testing.T) {
	traces := ptrace.NewTraces()
	span := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans().AppendEmpty()
	span.SetTraceID([16]byte{1})
	span.SetSpanID([8]byte{1})
	for written(WriteProtobuf, traces)[1] < '{' {
		span.SetName(span.Name() + "x")
	}
	got, _, err := readAsLines(t.Context(), strings.NewReader(written(WriteProtobuf, traces)), Filter{})
	if want := written(WriteJSON, traces); err != nil || got != want {
		t.Errorf("want %s, got %s, error %v", want, got, err)
	}
}

func TestDocumentsArriveInOrder(t *testing.T) {
	var input strings.Builder
	for i := 0; input.Len() < 8*partBytes; i++ {
		input.WriteString(strings.Replace(line, "café", fmt.Sprint(i), 1))
	}
	got, _, err := readAsLines(t.Context(), strings.NewReader(input.String()), Filter{})
	if err != nil || got != input.String() {
		t.Errorf("the output differs from the input; error %v", err)
	}
}

func TestAFaultFarIntoTheFileHasItsOwnLine(t *testing.T) {
	for _, document := range []string{line, otlp, edited("\n", "\r\n") + "\r\n"} {
		before := strings.Repeat(document, 3*partBytes/len(document))
		_, _, err := readAsLines(t.Context(), strings.NewReader(before+"{,}\n"+before), Filter{})
		want := fmt.Sprintf("line %d (byte %d): %v", 1+strings.Count(before, "\n"), len(before)+1, errBrokenJSON)
		if fmt.Sprint(err) != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestEveryFieldReadsAsPdataReadsIt(t *testing.T) {
	text := must(os.ReadFile("testdata/every-field.otlp.json"))
	want := must((&ptrace.JSONUnmarshaler{DisallowUnknownFields: true}).UnmarshalTraces(text))
	got, _, err := readAsLines(t.Context(), bytes.NewReader(text), Filter{})
	if diff := cmp.Diff(written(WriteJSON, want), got); err != nil || diff != "" {
		t.Errorf("error %v (-want +got):\n%s", err, diff)
	}
}

func TestACharacterCutInTwoIsReplaced(t *testing.T) {
	got, _, err := readAsLines(t.Context(), strings.NewReader(edited("é", "\xc3")), Filter{})
	if want := strings.Replace(line, "é", "\uFFFD", 1); err != nil || got != want {
		t.Errorf("want %s, got %s, error %v", want, got, err)
	}
}

// check leaves out what fix must decode, yet both have to take the same files.
func TestNestingLimitDoesNotDependOnTheFilter(t *testing.T) {
	for _, keep := range []Filter{{}, {Attribute: func(string) bool { return false }}} {
		for maps, want := range map[int]error{31: nil, 32: errTooDeep} {
			value := strings.Repeat(`{"kvlistValue":{"values":[{"key":"k","value":`, maps) + "{}" + strings.Repeat("}]}}", maps)
			if _, _, err := readAsLines(t.Context(), strings.NewReader(edited(`{"boolValue": true}`, value)), keep); !errors.Is(err, want) {
				t.Errorf("%d maps: got %v, want %v", maps, err, want)
			}
		}
	}
}

func TestFilterLeavesOutOnlySpanAttributesAndEvents(t *testing.T) {
	keep := Filter{Attribute: func(key string) bool { return key == "streamed" }}
	input := edited(`{"key": "streamed", "value": {"boolValue": true}}`, `{"value": {"boolValue": true}, "key": "streamed"}`)
	want := ptrace.NewTraces()
	expected.CopyTo(want)
	span := want.ResourceSpans().At(0).ScopeSpans().At(0).Spans().At(0)
	span.Attributes().Clear()
	span.Attributes().PutBool("streamed", true)

	for range 2 {
		got, _, err := readAsLines(t.Context(), strings.NewReader(input), keep)
		if diff := cmp.Diff(written(WriteJSON, want), got); err != nil || diff != "" {
			t.Errorf("error %v (-want +got):\n%s", err, diff)
		}
		keep.Event = func(name string) bool { return name != "gen_ai.choice" }
		span.Events().RemoveIf(func(ptrace.SpanEvent) bool { return true })
	}
}

func TestAttributesKeepTheirOwnValuesAndTheirOrder(t *testing.T) {
	const (
		unwanted = `{"value":{"stringValue":"prompt"},"key":"unwanted"},`
		wanted   = `{"key":"empty","value":{}},{"key":"twice","value":{"intValue":"1"}},` +
			`{"key":"twice","value":{"kvlistValue":{"values":[{"key":"unwanted","value":{"intValue":"2"}}]}}}`
	)
	spanWith := func(attributes string) string {
		return `{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":"` + strings.Repeat("1", 32) + `","spanId":"` + strings.Repeat("1", 16) +
			`","attributes":[` + attributes + `]}]}]}]}`
	}
	want := must(new(ptrace.JSONUnmarshaler).UnmarshalTraces([]byte(spanWith(wanted))))
	got, _, err := readAsLines(t.Context(), strings.NewReader(spanWith(unwanted+wanted)), Filter{Attribute: func(key string) bool { return key != "unwanted" }})
	if diff := cmp.Diff(written(WriteJSON, want), got); err != nil || diff != "" {
		t.Errorf("error %v (-want +got):\n%s", err, diff)
	}
}

func TestOtherSignalsAreSkippedAndCounted(t *testing.T) {
	got, summary, err := readAsLines(t.Context(), strings.NewReader(`{"resourceLogs":[{}]}`+line+`{"resourceMetrics":[]}`), Filter{})
	if got != line || summary.OtherSignals != 2 || err != nil {
		t.Errorf("got %s, %d skipped, error %v", got, summary.OtherSignals, err)
	}
}

func TestBadInputGetsPositionAndCauseButIsNotQuoted(t *testing.T) {
	deep := strings.Repeat(`{"arrayValue":{"values":[`, maxJSONDepth)
	for name, c := range map[string]struct{ input, place, cause string }{
		"empty":                {"", "", "the input is empty"},
		"only white space":     {"\uFEFF\r\n ", "", "the input is empty"},
		"empty gzip":           {zipped(""), "", "the input is empty"},
		"text":                 {"SECRET,1\n", "not a trace format", "it is text with no span"},
		"text after a digit":   {"2024 SECRET", "not a trace format", "genaiguard run"},
		"empty object":         {"{}", "line 1 (byte 0)", "not a trace format"},
		"unknown object":       {line + "\n" + `{"SECRET":` + "\n1}", "line 3", "not a trace format"},
		"unknown data":         {`{"data":[{"SECRET":1}]}`, "line 1 (byte 9)", "not a trace format"},
		"garbage after":        {line + line + "SECRET", fmt.Sprintf("line 3 (byte %d)", 2*len(line)), "invalid JSON"},
		"cut short":            {line + strings.Split(line, "prompt")[0], "line 2", "cut short"},
		"bad escape":           {edited(`\"prompt`, `\prompt`), "line 17", "invalid JSON"},
		"missing comma":        {edited(`"kind": 3,`, `"kind": 3`), "line 12", "invalid JSON"},
		"trailing comma":       {edited(`"timeout"`, `"SECRET",`), "line 27", "invalid JSON"},
		"count is text":        {edited(`"120"`, `"SECRET"`), "line 15", `"intValue" must be a whole number`},
		"count is fraction":    {edited(`"120"`, `1.5`), "line 15", `"intValue" must be a whole number`},
		"bare value":           {edited(`{"intValue": "120"}`, `"SECRET"`), "line 15", `"value" must be an object`},
		"untyped value":        {edited(`"intValue"`, `"SECRET"`), "line 15", "no OTLP type"},
		"attributes as map":    {edited(`"attributes": [`+"\n", `"attributes": {"SECRET": 1}, "x": [`), "line 14", `"attributes" must be an array`},
		"attributes twice":     {edited(`"attributes": [`+"\n", `"attributes": [{"key": "SECRET"}], "attributes": [`), "line 14", `"attributes" must be given once`},
		"short id":             {edited("00fbff00000000b2", "b2"), "line 8", `"spanId" must be 8 bytes`},
		"no id":                {line + edited(`"spanId": "00fbff00000000b2",`, ""), "line 2", "span 1 of the document has no trace id or no span id"},
		"deep value":           {edited(`{"boolValue": true}`, deep), "line 18", "nested deeper than the limit"},
		"deep unknown field":   {`{"resourceSpans":[{"SECRET":` + deep, "line 1", "nested deeper than the limit"},
		"deep arrays":          {strings.Repeat("[", 100_000), "line 1", "nested deeper than the limit"},
		"Jaeger time":          {strings.Replace(jaeger, "2000,", `"SECRET",`, 1), "line 12", "whole number of microseconds"},
		"Jaeger type":          {strings.Replace(jaeger, `"chat café"`, `["SECRET"]`, 1), "line 6", "wrong type for a Jaeger download"},
		"Jaeger id":            {strings.Replace(jaeger, "fbff00000000b2", "SECRET", 1), "line 1", "missing or not hex"},
		"Jaeger cut short":     {strings.Split(jaeger, "prompt")[0], "line 18", "cut short"},
		"Jaeger errors":        {`{"data":null,"errors":[{"msg":"SECRET"}]}`, "line 1", `lists "errors"`},
		"Jaeger tags":          {`{"spans":[{"spanID":"1","tags":[{}` + strings.Repeat(",{}", spanrow.MaxAttributes) + "]}]}", "line 1", "more than the limit"},
		"protobuf cut short":   {protobuf + protobuf[:len(protobuf)-1], fmt.Sprint("byte ", len(protobuf)), "cut short"},
		"protobuf damaged":     {"\x0a\x08\x12\x7fSECRET", "byte 0", "not OTLP trace protobuf"},
		"protobuf too large":   {"\x0a\xff\xff\xff\xff\x07\x12", "byte 0", "larger than the limit"},
		"gzip cut short":       {strings.TrimRight(zipped(strings.Repeat(line, 100)), "\x00"), "line 10", "gzip data ends too soon"},
		"zstd bomb":            {strings.Repeat(zstded(strings.Repeat(" ", 1<<20)), 1000), "line 1", "expands more than the limit"},
		"zstd window":          {zstdMagic + "\x00\xa0\x01\x00\x00", "line 1", "window larger than the limit"},
		"zstd damaged":         {zstded(line) + "SECRET", "line 1", "zstd data is damaged"},
		"row field":            {line + `{"SpanAttributes":["SECRET"]}`, "line 2", `in a ClickHouse row, "SpanAttributes" has something else`},
		"row without ids":      {`{"SpanAttributes":{"SECRET":1}}`, "line 1", "no trace id or no span id"},
		"first of a span list": {"{\"spans\":[\n{\"SECRET\":1}]}", "line 2 (byte 11)", "none of the fields"},
		"nested span lists":    {strings.Repeat(`{"spans":[`, 1000) + strings.Repeat("]}", 1000), "line 1", "not a trace format"},
		"Parquet":              {"PAR1\x15SECRET", "not a trace format", "a Parquet file; export the spans as JSON"},
		"CSV":                  {"name,trace_id\nSECRET,1\n", "not a trace format", "a table in CSV"},
		"Node's console":       {"{\n  resource: {},\n  traceId: 'SECRET',\n}\n", "not a trace format", "Node's console exporter"},
		"title over OTLP":      {"SECRET\n" + line, "not a trace format", "JSON with other text before it"},
		"Tempo search":         {`{"traces":[{"traceID":"1","rootServiceName":"SECRET"}]}`, "line 1", "download each trace"},
		"Langfuse trace list":  {`{"data":[{"id":"1","htmlPath":"SECRET","observations":["2"]}]}`, "line 1", "export the observations"},
		"Zipkin 1":             {`[{"traceId":"1","id":"1","timestamp":1,"binaryAnnotations":["SECRET"]}]`, "line 1", "version 1"},
		"gzip header":          {"\x1f\x8bSECRET SECRET", "line 1 (byte 0)", "gzip data is damaged"},
		"gzip bomb":            {strings.Repeat(zipped(strings.Repeat(" ", 1<<20)), 1000), "line 1", "expands more than the limit"},
	} {
		t.Run(name, func(t *testing.T) {
			_, _, err := readAsLines(t.Context(), strings.NewReader(c.input), Filter{})
			got := fmt.Sprint(err)
			if !strings.HasPrefix(got, c.place) || !strings.Contains(got, c.cause) || strings.Contains(got, "SECRET") {
				t.Errorf("got %q, want %q and %q", got, c.place, c.cause)
			}
		})
	}
}

func TestAFileCutAnywhereGivesItsWholeRecords(t *testing.T) {
	for name, record := range map[string]string{
		"JSON lines":      strings.TrimSpace(line),
		"protobuf":        protobuf,
		"framed protobuf": framed(protobuf),
		"zstd":            zstded(line),
		"zstd batches":    framed(zstded(line)),
	} {
		t.Run(name, func(t *testing.T) {
			for kept := 1; kept < len(record); kept++ {
				got, summary, err := readAsLines(t.Context(), strings.NewReader(record+record+record[:kept]), Filter{})
				if !errors.Is(err, ErrCut) || !summary.HasWholeRecord || !strings.HasPrefix(got, line+line) {
					t.Fatalf("cut after %d bytes: %d lines, %+v, error %v", kept, strings.Count(got, "\n"), summary, err)
				}
			}
		})
	}
}

// The file is split for the cores just after such a line, which then looks like its end.
func TestAHalfWrittenLineWithMoreAfterItIsBroken(t *testing.T) {
	input := `{"resourceSpans":[{}` + "\n" + `{"resourceSpans":[],"x":"` + strings.Repeat("x", partBytes) + `"}`
	if _, _, err := readAsLines(t.Context(), strings.NewReader(input), Filter{}); !errors.Is(err, errBrokenJSON) {
		t.Errorf("got %v", err)
	}
}

func TestSizeLimitIsForEachDocument(t *testing.T) {
	in := newJSONStream(iotest.OneByteReader(strings.NewReader("[1,2] [1,2]")), position{line: 1})
	in.text.documentBytes = maxDocumentBytes - len("[1,2]")
	if err := in.skip(); err != nil {
		t.Fatalf("a document at the limit: %v", err)
	}
	in.endDocument()
	in.text.documentBytes += maxDocumentBytes - 1
	if err := in.locate(in.skip()); !errors.Is(err, errTooLarge) {
		t.Errorf("a document past the limit: %v", err)
	}
}

func TestCancellingEndsAReadThatWaitsForInput(t *testing.T) {
	r, w := io.Pipe()
	t.Cleanup(func() { _ = w.Close() })
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, _, err := readAsLines(ctx, r, Filter{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
