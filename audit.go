package genaiguard

import (
	"bytes"
	"maps"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// Span is a finished span from any source.
type Span struct {
	TraceID trace.TraceID
	// ParentID is zero for the root of a trace.
	SpanID, ParentID trace.SpanID
	// RemoteParent says that the parent is in another process.
	RemoteParent bool
	// Scope is the name of the instrumentation scope.
	Name, Scope string
	Start, End  time.Time
	// Failed says that the span's status is Error.
	Failed bool
	// Unsampled says that the span was recorded but will not be exported.
	Unsampled bool
	// RemoteUsage marks an echo of usage that another process exports.
	RemoteUsage bool
	Attributes  []attribute.KeyValue
	Events      []sdktrace.Event
	// Dropped says that the span lost attributes or events to a limit.
	Dropped bool
	// Incomplete says that spans beneath it may have gone elsewhere. Unless it is
	// a model call, usage that it keeps is then ambiguous.
	Incomplete bool

	sdk sdktrace.ReadOnlySpan // for WithRemoteUsage
}

// SpanOf converts an ended SDK span.
func SpanOf(span sdktrace.ReadOnlySpan) Span {
	self, parent := span.SpanContext(), span.Parent()
	return Span{
		TraceID: self.TraceID(), SpanID: self.SpanID(), ParentID: parent.SpanID(), RemoteParent: parent.IsRemote(),
		Name: span.Name(), Scope: span.InstrumentationScope().Name,
		Start: span.StartTime(), End: span.EndTime(),
		Failed: span.Status().Code == codes.Error, Unsampled: !self.IsSampled(),
		Attributes: span.Attributes(), Events: span.Events(),
		Dropped: hasDropped(span),
		sdk:     span,
	}
}

// Audit applies the guard's rules to finished traces, and changes no span.
//
// The spans may come in any order. A repeated span id counts once, a parent cycle
// is cut, and a span whose parent is missing is judged as far as the rest allows.
func Audit(spans []Span, opts ...Option) Report {
	auditor := newAuditor(usableConfig(opts))
	traces := map[trace.TraceID]*Trace{}
	for i := range spans {
		id := spans[i].TraceID
		if traces[id] == nil {
			traces[id] = auditor.NewTrace(id)
		}
		traces[id].Add(spans[i])
	}

	report := Report{Traces: make([]TraceReport, 0, len(traces))}
	for _, id := range slices.SortedFunc(maps.Keys(traces), func(a, b trace.TraceID) int { return bytes.Compare(a[:], b[:]) }) {
		t := traces[id].Report()
		report.Add(t.Totals)
		report.Traces = append(report.Traces, t)
		report.Violations = append(report.Violations, t.Violations...)
		report.Edits = append(report.Edits, t.Edits...)
	}
	return report
}
