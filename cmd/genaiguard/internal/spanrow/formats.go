package spanrow

import (
	"fmt"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

// A format is one layout of rows.
type format struct {
	name     string
	matches  func(*Row) bool
	appendTo func(ptrace.Traces, *Row) error
}

var formats = []format{
	{"a ClickHouse row", isClickHouseRow, appendClickHouseRow},
	{"a span of Go's console exporter", isGoSpan, appendGoSpan},
	{"a Langfuse trace", isLangfuseTrace, appendLangfuseTrace},
	{"a Langfuse observation", isLangfuseObservation, appendLangfuseObservation},
	{"an MLflow span", isMLflowSpan, appendMLflowSpan},
	{"a Phoenix span", isPhoenixSpan, appendPhoenixSpan},
	{"a span of Python's console exporter", isPythonSpan, appendPythonSpan},
	{"a Zipkin span", isZipkinSpan, appendZipkinSpan},
}

// Traces returns the row's spans. Known is false for a row of no format.
func (r *Row) Traces() (traces ptrace.Traces, known bool, err error) {
	for _, f := range formats {
		if !f.matches(r) {
			continue
		}
		traces = ptrace.NewTraces()
		if err := f.appendTo(traces, r); err != nil {
			return traces, true, fmt.Errorf("in %s, %w", f.name, err)
		}
		return traces, true, nil
	}
	return traces, false, nil
}
