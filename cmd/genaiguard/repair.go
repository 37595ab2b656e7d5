package main

import (
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/cmd/genaiguard/internal/tracefile"
	"github.com/genaiguard/genaiguard/collector/genaiguardprocessor/pdataspan"
)

type spanKey struct {
	trace trace.TraceID
	span  trace.SpanID
}

// repairer makes the planned edits to spans as they are read again.
type repairer struct {
	edits     map[spanKey]*genaiguard.Edit
	converter pdataspan.Converter
	withheld  int
}

func newRepairer(auditor *genaiguard.Auditor) *repairer {
	return &repairer{edits: map[spanKey]*genaiguard.Edit{}, converter: pdataspan.Converter{Auditor: auditor}}
}

func (r *repairer) plan(edits []genaiguard.Edit) {
	for _, edit := range edits {
		r.edits[spanKey{edit.TraceID, edit.SpanID}] = &edit
	}
}

func (r *repairer) repair(document ptrace.Traces) {
	for resource, scope := range tracefile.Scopes(document) {
		r.converter.Enter(resource, scope.Scope())
		scope.Spans().RemoveIf(func(span ptrace.Span) bool {
			edit := r.edits[spanKey{trace.TraceID(span.TraceID()), trace.SpanID(span.SpanID())}]
			switch {
			case edit == nil:
			case edit.Reject:
				r.withheld++
				return true
			default:
				r.converter.Apply(*edit, span)
			}
			return false
		})
	}
}
