package genaiguardprocessor

import (
	"slices"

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

	scopes []*incomingScope
	spans  []incomingSpan // in the order of data
	traces []incomingTrace

	held       []*heldSpan
	duplicates int
}

type incomingScope struct {
	resource ptrace.ResourceSpans
	scope    ptrace.ScopeSpans
	source   pdataspan.Source
	origin   *origin // made when a span is first held
}

type incomingSpan struct {
	span        ptrace.Span
	scope       *incomingScope
	next        *incomingSpan // of its trace
	fingerprint fingerprint
	fate        fate
	edit        *genaiguard.Edit
}

func (s *incomingSpan) identity() spanIdentity {
	return spanIdentity{s.span.TraceID(), s.span.SpanID(), s.fingerprint}
}

type fate uint8

const (
	unread fate = iota
	passes
	isHeld
	isDuplicate
)

// incomingTrace is a batch's part of one trace.
type incomingTrace struct {
	id          pcommon.TraceID
	state       *traceState
	first, last *incomingSpan
	// fresh has the spans that are no duplicates. It is sorted.
	fresh []fingerprint
}

func (t *incomingTrace) add(s *incomingSpan) {
	if t.first == nil {
		t.first = s
	} else {
		t.last.next = s
	}
	t.last = s
}

// unread yields, in the order of the batch, the spans that have no fate yet.
func (t *incomingTrace) unread(yield func(*incomingSpan) bool) {
	for s := t.first; s != nil; s = s.next {
		if s.fate == unread && !yield(s) {
			return
		}
	}
}

// readBatch does all that needs no lock.
func readBatch(td ptrace.Traces, from client.Info) *batch {
	b := &batch{data: td, request: &request{client: from}, spans: make([]incomingSpan, 0, td.SpanCount())}
	for _, resource := range td.ResourceSpans().All() {
		for _, scope := range resource.ScopeSpans().All() {
			b.readScope(&incomingScope{resource: resource, scope: scope})
		}
	}
	b.groupByTrace()
	b.findFresh()
	return b
}

func (b *batch) readScope(scope *incomingScope) {
	b.scopes = append(b.scopes, scope)
	ofScope := fingerprintOfScope(scope.resource, scope.scope)
	for _, span := range scope.scope.Spans().All() {
		s := incomingSpan{span: span, scope: scope, fingerprint: ofScope.span(span)}
		b.fingerprint += s.fingerprint
		b.spans = append(b.spans, s)
	}
}

func (b *batch) groupByTrace() {
	indexOf := map[pcommon.TraceID]int{}
	var t *incomingTrace // the last span's, which is most often the next one's too
	for i := range b.spans {
		s := &b.spans[i]
		id := s.span.TraceID()
		if id.IsEmpty() {
			s.fate = passes
			continue
		}
		if t == nil || t.id != id {
			index, known := indexOf[id]
			if !known {
				index = len(b.traces)
				indexOf[id], b.traces = index, append(b.traces, incomingTrace{id: id})
			}
			t = &b.traces[index]
		}
		t.add(s)
	}
}

// findFresh lists each trace's spans, and marks the second copies within the batch.
func (b *batch) findFresh() {
	room := make([]fingerprint, len(b.spans))
	for i := range b.traces {
		t, all := &b.traces[i], room[:0]
		for s := range t.unread {
			all = append(all, s.fingerprint)
		}
		slices.Sort(all)
		t.fresh, room = slices.Compact(all), room[len(all):]
		if len(t.fresh) == len(all) {
			continue
		}
		earlier := map[fingerprint]bool{}
		for s := range t.unread {
			if earlier[s.fingerprint] {
				b.markDuplicate(s)
			}
			earlier[s.fingerprint] = true
		}
	}
}

// markSeen marks the spans of t that came in an earlier batch.
func (b *batch) markSeen(t *incomingTrace) {
	distinct := len(t.fresh)
	if t.fresh = slices.DeleteFunc(t.fresh, t.state.hasSeen); len(t.fresh) == distinct {
		return
	}
	for s := range t.unread {
		if t.state.hasSeen(s.fingerprint) {
			b.markDuplicate(s)
		}
	}
}

func (b *batch) markDuplicate(s *incomingSpan) {
	s.fate = isDuplicate
	b.duplicates++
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
