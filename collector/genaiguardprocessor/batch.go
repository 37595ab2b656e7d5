package genaiguardprocessor

import (
	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/collector/genaiguardprocessor/pdataspan"
)

// batch is the spans of one request, and what becomes of each.
type batch struct {
	data    ptrace.Traces
	request *request
	// fingerprint is the same for a batch of the same spans.
	fingerprint fingerprint

	scopes []incomingScope
	spans  []incomingSpan // in the order of data
	traces []*incomingTrace

	held       []*heldSpan
	duplicates int
}

type incomingScope struct {
	resource ptrace.ResourceSpans
	scope    ptrace.ScopeSpans
	spans    []incomingSpan
	origin   *origin // made when a span is first held
}

type incomingSpan struct {
	span        ptrace.Span
	trace       *incomingTrace // nil if it has no trace id
	fingerprint fingerprint
	fate        fate
	edit        *genaiguard.Edit
}

func (s *incomingSpan) identity() spanIdentity {
	return spanIdentity{s.trace.id, s.span.SpanID(), s.fingerprint}
}

type fate uint8

const (
	unread fate = iota
	passes
	needsVerdict
	isHeld
	isDuplicate
)

// incomingTrace is a batch's part of one trace.
type incomingTrace struct {
	id    pcommon.TraceID
	state *traceState
	// size counts its spans, and fresh has those that are no duplicates.
	size     int
	fresh    []fingerprint
	verdicts verdicts
}

// readBatch does all that needs no lock.
func readBatch(td ptrace.Traces, from client.Info) *batch {
	count := td.SpanCount()
	b := &batch{data: td, request: &request{client: from}, spans: make([]incomingSpan, 0, count)}
	traces, earlier := map[pcommon.TraceID]*incomingTrace{}, make(map[fingerprint]bool, count)
	for _, resource := range td.ResourceSpans().All() {
		for _, scope := range resource.ScopeSpans().All() {
			first, ofScope := len(b.spans), fingerprintOfScope(resource, scope)
			for _, span := range scope.Spans().All() {
				s := incomingSpan{span: span, trace: b.traceOf(span, traces), fingerprint: ofScope.span(span)}
				if s.trace == nil {
					s.fate = passes
				} else if earlier[s.fingerprint] {
					s.fate = isDuplicate
				}
				earlier[s.fingerprint] = true
				b.fingerprint += s.fingerprint
				b.spans = append(b.spans, s)
			}
			b.scopes = append(b.scopes, incomingScope{resource: resource, scope: scope, spans: b.spans[first:]})
		}
	}
	return b
}

func (b *batch) traceOf(span ptrace.Span, known map[pcommon.TraceID]*incomingTrace) *incomingTrace {
	id := span.TraceID()
	if id.IsEmpty() {
		return nil
	}
	t := known[id]
	if t == nil {
		t = &incomingTrace{id: id}
		known[id], b.traces = t, append(b.traces, t)
	}
	t.size++
	return t
}

func (b *batch) passesWhole() bool { return len(b.held) == 0 && b.duplicates == 0 }

// applyEdits edits the spans that leave inside the request.
func (b *batch) applyEdits(auditor *genaiguard.Auditor) {
	converter := pdataspan.Converter{Auditor: auditor}
	for i := range b.spans {
		if s := &b.spans[i]; s.edit != nil {
			converter.Apply(*s.edit, s.span)
		}
	}
}

// removeOthers leaves in data only the spans that pass, and drops the scopes and
// resources that lose all of theirs.
func (b *batch) removeOthers() {
	spans := b.spans
	staysBehind := func(ptrace.Span) bool {
		fate := spans[0].fate
		spans = spans[1:]
		return fate != passes
	}
	b.data.ResourceSpans().RemoveIf(func(resource ptrace.ResourceSpans) bool {
		resource.ScopeSpans().RemoveIf(func(scope ptrace.ScopeSpans) bool {
			scope.Spans().RemoveIf(staysBehind)
			return scope.Spans().Len() == 0
		})
		return resource.ScopeSpans().Len() == 0
	})
}
