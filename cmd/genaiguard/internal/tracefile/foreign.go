package tracefile

import (
	"regexp"

	"github.com/genaiguard/genaiguard/cmd/genaiguard/internal/spanrow"
)

// foreignError tells of input that is empty, or is not traces in a format that is read.
type foreignError struct {
	// found describes the input without quoting it.
	found  string
	remedy string
}

func (e *foreignError) Error() string {
	if e.remedy == "" {
		return e.found
	}
	return "not a trace format that genaiguard reads: " + e.found + "; " + e.remedy
}

const (
	recordOTLP  = `record the traces with "genaiguard run --save FILE -- COMMAND" or the Collector's file exporter`
	seeFormats  = `"genaiguard help" lists the formats, or ` + recordOTLP
	exportJSON  = "export the spans as JSON or JSON lines instead"
	unpackFirst = "unpack it first"
)

var (
	errEmpty       = &foreignError{found: "the input is empty"}
	errOtherText   = &foreignError{"it is text with no span in JSON", seeFormats}
	errOtherBinary = &foreignError{"it is binary, and not OTLP protobuf", seeFormats}
	errOtherValue  = &foreignError{"it is JSON with something else where spans should be", seeFormats}
	errOtherObject = &foreignError{"it is a JSON object with none of the fields of a trace or span", seeFormats}
)

type signature struct {
	pattern *regexp.Regexp
	err     *foreignError
}

var binarySignatures = []signature{
	{regexp.MustCompile(`^PAR1`), &foreignError{"it is a Parquet file", exportJSON}},
	{regexp.MustCompile(`^SQLite format`), &foreignError{"it is an SQLite database", exportJSON}},
	{regexp.MustCompile(`^PK\x03\x04`), &foreignError{"it is a zip archive", unpackFirst}},
	{regexp.MustCompile(`^BZh\d1AY|^.7zXZ\x00|\x00ustar`), &foreignError{"it is a bzip2, xz or tar archive", unpackFirst}},
	{regexp.MustCompile(`^[^\n]*\x00`), errOtherBinary},
}

var textSignatures = []signature{
	{regexp.MustCompile(`(?m)^\s+traceId: '`), &foreignError{"it is the output of Node's console exporter, which is not JSON", recordOTLP}},
	{regexp.MustCompile(`(?m)^\s+Trace ID\s+: `), &foreignError{"it is the output of the Collector's debug exporter", "use its file exporter"}},
	{regexp.MustCompile(`(?i)"(resource_?spans|trace_?id)":`), &foreignError{"it is JSON with other text before it or on its lines", "remove that text"}},
	{regexp.MustCompile(`(?i)^\s*<(!doctype|html)`), &foreignError{"it is a web page, such as a login form", "download the traces again"}},
	{regexp.MustCompile(`(?i)^[^\n{]*[,;\t]"?(context\.)?(trace|span)_?id\b`), &foreignError{"it is a table in CSV or TSV", exportJSON}},
}

// signedAs returns nil if the first bytes of a file match no signature.
func signedAs(signatures []signature, head []byte) *foreignError {
	for _, s := range signatures {
		if s.pattern.Match(head) {
			return s.err
		}
	}
	return nil
}

// describeObject knows the exports that people mistake for traces.
func describeObject(row *spanrow.Row) *foreignError {
	switch {
	case row.Has("rootServiceName"):
		return &foreignError{"it is a Tempo search result, which lists traces without their spans", "download each trace"}
	case row.Has("htmlPath"), row.Has("bookmarked"):
		return &foreignError{"it is a list of Langfuse traces without their observations", "export the observations, or fetch each trace"}
	case row.Has("context.span_id"):
		return &foreignError{"it is a Phoenix dataframe by columns", `write it with to_json(orient="records")`}
	case row.Has("run_type"):
		return &foreignError{"it is a LangSmith run", recordOTLP}
	case row.Has("binaryAnnotations"):
		return &foreignError{"it is a Zipkin span of version 1", "fetch it from /api/v2"}
	case row.Has("TraceId", "SpanId", "SpanName"):
		return &foreignError{"it is a ClickHouse row without SpanAttributes", "select every column"}
	}
	return errOtherObject
}
