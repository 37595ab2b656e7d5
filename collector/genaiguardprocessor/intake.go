package genaiguardprocessor

import (
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/genaiguard/genaiguard"
)

// intake adds one batch to a tracker, and takes out the spans that must wait.
type intake struct {
	*tracker
	request *request
	now     time.Time

	scopes   []*incomingScope
	arrivals []arrival
	// last saves a lookup for each span in a run from one trace.
	last *traceState
}

type incomingResource struct {
	source    ptrace.ResourceSpans
	emptyCopy ptrace.ResourceSpans // made when a span first waits
}

type incomingScope struct {
	resource *incomingResource
	source   ptrace.ScopeSpans
	// spans is taken out of source. Those that wait stay where they are in memory.
	spans  ptrace.SpanSlice
	first  int     // the position of its first span in the batch
	origin *origin // made when a span first waits
}

// arrival is what became of one span.
type arrival uint8

const (
	unplaced arrival = iota
	passes
	waits
)

// take leaves in td the spans that may go on at once, and gives r the others.
func (k *tracker) take(td ptrace.Traces, r *request, now time.Time) {
	in := intake{tracker: k, request: r, now: now}
	in.detach(td)
	// Two passes, so that a plain span is treated the same whether it comes
	// before or after the GenAI spans of its batch.
	in.placeGenAITraces()
	in.placeTheRest()
	in.putBack(td)
}

func (in *intake) detach(td ptrace.Traces) {
	position := 0
	for _, resource := range td.ResourceSpans().All() {
		parent := &incomingResource{source: resource}
		for _, source := range resource.ScopeSpans().All() {
			scope := &incomingScope{resource: parent, source: source, spans: ptrace.NewSpanSlice(), first: position}
			source.Spans().MoveAndAppendTo(scope.spans)
			in.scopes = append(in.scopes, scope)
			position += scope.spans.Len()
		}
	}
	in.arrivals = make([]arrival, position)
}

func (in *intake) placeGenAITraces() {
	for _, scope := range in.scopes {
		in.converter.Enter(scope.resource.source.Resource(), scope.source.Scope())
		for i, span := range scope.spans.All() {
			s, t := in.converter.Span(span, scope.source.Scope().Name()), in.traceOf(span)
			if t == nil && s.TraceID.IsValid() && in.auditor.IsGenAI(s) {
				t = in.open(span.TraceID(), s.Start)
			}
			if t != nil {
				in.place(t, &s, scope, i)
			}
		}
	}
}

func (in *intake) placeTheRest() {
	for _, scope := range in.scopes {
		in.converter.Enter(scope.resource.source.Resource(), scope.source.Scope())
		for i, span := range scope.spans.All() {
			if in.arrivals[scope.first+i] != unplaced {
				continue
			}
			if t := in.traceOf(span); t != nil {
				s := in.converter.Span(span, scope.source.Scope().Name())
				in.place(t, &s, scope, i)
			} else {
				in.links.add(span.TraceID(), span.SpanID(), span.ParentSpanID())
			}
		}
	}
}

func (in *intake) traceOf(span ptrace.Span) *traceState {
	if in.last == nil || in.last.id != span.TraceID() {
		in.last = in.traces[span.TraceID()]
	}
	return in.last
}

func (in *intake) place(t *traceState, s *genaiguard.Span, scope *incomingScope, i int) {
	position := scope.first + i
	if !in.add(t, s, in.now) {
		in.arrivals[position] = passes
		return
	}
	in.arrivals[position] = waits
	if scope.origin == nil {
		if scope.resource.emptyCopy == (ptrace.ResourceSpans{}) {
			scope.resource.emptyCopy = emptyCopyOfResource(scope.resource.source)
		}
		scope.origin = newOrigin(in.request, scope.resource.emptyCopy, scope.source)
	}
	span := scope.spans.At(i)
	held := heldSpan{span: span, origin: scope.origin, position: position, bytes: sizer.SpanSize(span)}
	in.buffer.admit(held)
	in.hold(t, held, in.now)
}

// putBack returns the spans that pass to td, and drops the scopes and resources
// that have lost all of theirs.
func (in *intake) putBack(td ptrace.Traces) {
	td.ResourceSpans().RemoveIf(func(resource ptrace.ResourceSpans) bool {
		hadScopes := resource.ScopeSpans().Len() > 0
		resource.ScopeSpans().RemoveIf(in.putBackNextScope)
		return hadScopes && resource.ScopeSpans().Len() == 0
	})
}

func (in *intake) putBackNextScope(source ptrace.ScopeSpans) (emptied bool) {
	scope := in.scopes[0]
	in.scopes = in.scopes[1:]
	if scope.origin == nil {
		scope.spans.MoveAndAppendTo(source.Spans())
		return false
	}
	position := scope.first
	scope.spans.RemoveIf(func(span ptrace.Span) bool {
		leaves := in.arrivals[position] != waits
		if position++; leaves {
			span.MoveTo(source.Spans().AppendEmpty())
		}
		return leaves
	})
	in.request.whole = append(in.request.whole, heldScope{scope.origin, scope.spans})
	return source.Spans().Len() == 0
}
