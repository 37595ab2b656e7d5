package tracefile

import (
	"iter"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// Scopes yields every group of spans in a document, in order, with its resource.
func Scopes(traces ptrace.Traces) iter.Seq2[pcommon.Resource, ptrace.ScopeSpans] {
	return func(yield func(pcommon.Resource, ptrace.ScopeSpans) bool) {
		for _, resource := range traces.ResourceSpans().All() {
			for _, scope := range resource.ScopeSpans().All() {
				if !yield(resource.Resource(), scope) {
					return
				}
			}
		}
	}
}

// Spans yields every span in a document, in order, with the name of its instrumentation scope.
func Spans(traces ptrace.Traces) iter.Seq2[string, ptrace.Span] {
	return func(yield func(string, ptrace.Span) bool) {
		for _, scope := range Scopes(traces) {
			for _, span := range scope.Spans().All() {
				if !yield(scope.Scope().Name(), span) {
					return
				}
			}
		}
	}
}
