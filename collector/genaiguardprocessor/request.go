package genaiguardprocessor

import (
	"cmp"
	"slices"

	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// load is an amount of buffered data.
type load struct{ spans, bytes int }

func (l *load) add(m load)      { l.spans, l.bytes = l.spans+m.spans, l.bytes+m.bytes }
func (l *load) subtract(m load) { l.add(load{-m.spans, -m.bytes}) }

func (l load) exceeds(limit load) bool { return l.spans > limit.spans || l.bytes > limit.bytes }
func (l load) reaches(limit load) bool { return l.spans >= limit.spans || l.bytes >= limit.bytes }

// outcome is the answer that a request's sender got.
type outcome uint8

const (
	pending outcome = iota
	accepted
	refused
)

// request is one incoming batch of which some spans are held. They stay the
// sender's until the rest has been passed on: a sender that gets an error sends
// the whole batch again.
type request struct {
	client  client.Info
	outcome outcome
	// waiting is what has no verdict yet.
	waiting load
	// settled is what has one and has not been taken for delivery. It may be nil.
	settled *parcel
	// whole is all its held spans, which spares moving them one by one if they
	// leave together. It is dropped once the first leave, so as not to pin them.
	whole []heldScope
}

// heldScope is the held spans of one origin.
type heldScope struct {
	origin *origin
	spans  ptrace.SpanSlice
}

// origin is the request, resource and scope that held spans came with. It
// points at no span, so that a held span never pins the rest of its batch.
type origin struct {
	request  *request
	resource ptrace.ResourceSpans // without scopes
	scope    ptrace.ScopeSpans    // without spans
	bytes    int
	waiting  int
}

// heldSpan is a span that was taken out of its batch.
type heldSpan struct {
	span     ptrace.Span
	origin   *origin
	position int // in its request
	bytes    int
}

// settledSpan is a held span whose wait is over.
type settledSpan struct {
	heldSpan
	round *round
	index int // of its edit
}

var sizer ptrace.ProtoMarshaler

func emptyCopyOfResource(from ptrace.ResourceSpans) ptrace.ResourceSpans {
	resource := ptrace.NewResourceSpans()
	from.Resource().CopyTo(resource.Resource())
	resource.SetSchemaUrl(from.SchemaUrl())
	return resource
}

func newOrigin(r *request, resource ptrace.ResourceSpans, from ptrace.ScopeSpans) *origin {
	scope := ptrace.NewScopeSpans()
	from.Scope().CopyTo(scope.Scope())
	scope.SetSchemaUrl(from.SchemaUrl())
	bytes := sizer.ResourceSpansSize(resource) + sizer.ScopeSpansSize(scope) + metadataSize(r.client.Metadata)
	return &origin{request: r, resource: resource, scope: scope, bytes: bytes}
}

func metadataSize(metadata client.Metadata) (bytes int) {
	for key := range metadata.Keys() {
		for _, value := range metadata.Get(key) {
			bytes += len(key) + len(value)
		}
	}
	return bytes
}

// load is what s adds to the buffer: the only span of an origin bears its size too.
func (s heldSpan) load() load {
	if s.origin.waiting == 1 {
		return load{1, s.bytes + s.origin.bytes}
	}
	return load{1, s.bytes}
}

// assembler puts spans of one request back under their resources and scopes.
type assembler struct {
	batch    ptrace.Traces
	last     *origin
	resource ptrace.ResourceSpans
	spans    ptrace.SpanSlice
}

func (a *assembler) spansOf(o *origin) ptrace.SpanSlice {
	if a.last == nil || o.resource != a.last.resource {
		a.resource = a.batch.ResourceSpans().AppendEmpty()
		o.resource.CopyTo(a.resource)
	}
	if o != a.last {
		scope := a.resource.ScopeSpans().AppendEmpty()
		o.scope.CopyTo(scope)
		a.last, a.spans = o, scope.Spans()
	}
	return a.spans
}

func batchOfScopes(scopes []heldScope) ptrace.Traces {
	a := assembler{batch: newBatch()}
	for _, scope := range scopes {
		scope.spans.MoveAndAppendTo(a.spansOf(scope.origin))
	}
	return a.batch
}

// batchOfSpans puts spans in the order in which they came.
func batchOfSpans(spans []settledSpan) ptrace.Traces {
	slices.SortFunc(spans, func(a, b settledSpan) int { return cmp.Compare(a.position, b.position) })
	a := assembler{batch: newBatch()}
	for _, s := range spans {
		s.span.MoveTo(a.spansOf(s.origin).AppendEmpty())
	}
	return a.batch
}
