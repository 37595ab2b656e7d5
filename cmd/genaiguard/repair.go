package main

import (
	"bytes"
	"slices"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/cmd/genaiguard/internal/tracefile"
	"github.com/genaiguard/genaiguard/collector/genaiguardprocessor/pdataspan"
)

// repairer makes the planned edits to spans as they are read again.
type repairer struct {
	// edits has those of each trace in the order of their span ids.
	edits     map[trace.TraceID][]genaiguard.Edit
	converter pdataspan.Converter
	withheld  int
}

func newRepairer(auditor *genaiguard.Auditor) *repairer {
	return &repairer{edits: map[trace.TraceID][]genaiguard.Edit{}, converter: pdataspan.Converter{Auditor: auditor}}
}

func compareSpanID(e genaiguard.Edit, id trace.SpanID) int { return bytes.Compare(e.SpanID[:], id[:]) }

func (r *repairer) plan(report *genaiguard.TraceReport) {
	if edits := report.Edits; len(edits) > 0 {
		slices.SortFunc(edits, func(a, b genaiguard.Edit) int { return compareSpanID(a, b.SpanID) })
		r.edits[report.TraceID] = edits
	}
}

func (r *repairer) repair(document ptrace.Traces) {
	for resource, scope := range tracefile.Scopes(document) {
		r.converter.Enter(resource, scope.Scope())
		scope.Spans().RemoveIf(func(span ptrace.Span) bool {
			edits := r.edits[trace.TraceID(span.TraceID())]
			switch i, found := slices.BinarySearchFunc(edits, trace.SpanID(span.SpanID()), compareSpanID); {
			case !found:
			case edits[i].Reject:
				r.withheld++
				return true
			default:
				r.converter.Apply(edits[i], span)
			}
			return false
		})
	}
}
