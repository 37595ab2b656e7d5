package spanrow

import (
	"github.com/tidwall/gjson"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// clickHouseRow is a row of otel_traces, the table of the Collector's ClickHouse exporter.
// Its attribute columns are maps of strings or, with the exporter's JSON option, trees.
type clickHouseRow struct {
	Timestamp                          moment
	Duration                           *nanoseconds
	TraceID, SpanID, ParentSpanID      string
	TraceState, SpanName, SpanKind     string
	ServiceName                        string
	ScopeName, ScopeVersion            string
	StatusCode, StatusMessage          string
	ResourceAttributes, SpanAttributes object

	EventTimes      value    `json:"Events.Timestamp"`
	EventNames      []string `json:"Events.Name"`
	EventAttributes []object `json:"Events.Attributes"`
	LinkTraceIDs    []string `json:"Links.TraceId"`
	LinkSpanIDs     []string `json:"Links.SpanId"`
	LinkTraceStates []string `json:"Links.TraceState"`
	LinkAttributes  []object `json:"Links.Attributes"`
}

func isClickHouseRow(r *Row) bool { return r.Has("SpanAttributes") }

func appendClickHouseRow(traces ptrace.Traces, r *Row) error {
	row, err := decode[clickHouseRow](r)
	if err != nil {
		return err
	}
	var c copier
	resource, scope, span := appendSpan(traces, row.SpanName)
	c.flatten(resource, row.ResourceAttributes.Result)
	if row.ServiceName != "" {
		resource.PutStr("service.name", row.ServiceName)
	}
	scope.SetName(row.ScopeName)
	scope.SetVersion(row.ScopeVersion)
	c.flatten(span.Attributes(), row.SpanAttributes.Result)
	setIDs(span, row.TraceID, row.SpanID, row.ParentSpanID)
	var end moment // not known, where the query left the column out
	if row.Duration != nil {
		end = row.Timestamp + moment(*row.Duration)
	}
	setTimes(span, row.Timestamp, end)
	span.SetKind(KindNamed(row.SpanKind))
	span.TraceState().FromRaw(row.TraceState)
	SetStatus(span, row.StatusCode, row.StatusMessage)

	times := row.EventTimes.Array()
	for i, name := range row.EventNames {
		event := appendEvent(span, name, momentOr(cell(times, i), row.Timestamp))
		c.flatten(event.Attributes(), cell(row.EventAttributes, i).Result)
	}
	for i, traceID := range row.LinkTraceIDs {
		link := appendLink(span, traceID, cell(row.LinkSpanIDs, i))
		link.TraceState().FromRaw(cell(row.LinkTraceStates, i))
		c.flatten(link.Attributes(), cell(row.LinkAttributes, i).Result)
	}
	return c.err
}

// cell is the zero value where the query left the column out.
func cell[T any](column []T, i int) (v T) {
	if i < len(column) {
		return column[i]
	}
	return v
}

// momentOr is for the times of events, which Python scripts export as the repr of a list. No rule reads them.
func momentOr(written gjson.Result, otherwise moment) moment {
	var m moment
	if m.UnmarshalJSON([]byte(written.Raw)) != nil {
		return otherwise
	}
	return m
}
