package genaiguardprocessor

// This file is the form in which spans are held: as OTLP, which takes a fraction
// of the memory of a decoded span and is ready to be stored.

import (
	"cmp"
	"context"
	"encoding/binary"
	"iter"
	"math/rand/v2"
	"time"

	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pdata/xpdata/pref"
	pdatarequest "go.opentelemetry.io/collector/pdata/xpdata/request"
	"go.opentelemetry.io/otel/trace"
)

// request is one incoming batch. Its held spans stay the sender's until it is
// accepted: a sender that gets an error sends the whole batch again.
type request struct {
	client   client.Info
	accepted bool
	// settled is its held spans that have a verdict and await delivery.
	settled []*heldSpan
}

// origin is the request, resource and scope that held spans came with.
type origin struct {
	slot    slot
	id      uint64
	request *request
	encoded []byte
	holders int
}

func newOrigin(r *request, resource ptrace.ResourceSpans, scope ptrace.ScopeSpans) *origin {
	td := ptrace.NewTraces()
	emptyResource := td.ResourceSpans().AppendEmpty()
	resource.Resource().CopyTo(emptyResource.Resource())
	emptyResource.SetSchemaUrl(resource.SchemaUrl())
	emptyScope := emptyResource.ScopeSpans().AppendEmpty()
	scope.Scope().CopyTo(emptyScope.Scope())
	emptyScope.SetSchemaUrl(scope.SchemaUrl())
	encoded, _ := pdatarequest.MarshalTraces(client.NewContext(context.Background(), r.client), td) // encoding cannot fail
	return &origin{id: rand.Uint64(), request: r, encoded: encoded}
}

// decode returns the origin's resource, with one scope and no span.
func (o *origin) decode() (ptrace.ResourceSpans, client.Info, error) {
	ctx, td, err := pdatarequest.UnmarshalTraces(o.encoded)
	if err != nil || td.ResourceSpans().Len() != 1 || td.ResourceSpans().At(0).ScopeSpans().Len() != 1 {
		return ptrace.ResourceSpans{}, client.Info{}, errDamaged
	}
	return td.ResourceSpans().At(0), client.FromContext(ctx), nil
}

func (o *origin) encode() []byte {
	return encodeEntry(originEntry, wordField(o.id), o.encoded)
}

// decodeOrigin gives the origin a request of its own.
func decodeOrigin(r *entryReader) (o *origin, err error) {
	o = &origin{id: r.word(), request: &request{accepted: true}, encoded: r.bytes()}
	_, o.request.client, err = o.decode()
	return o, cmp.Or(r.err, err)
}

// encodedSpan is one span, without its resource and scope.
type encodedSpan []byte

func encodeSpan(span ptrace.Span) encodedSpan {
	td := ptrace.NewTraces()
	borrowed := td.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans().AppendEmpty()
	span.MoveTo(borrowed)
	defer borrowed.MoveTo(span)
	encoded, _ := new(ptrace.ProtoMarshaler).MarshalTraces(td) // encoding cannot fail
	return encoded
}

func (e encodedSpan) decode() (ptrace.Span, error) {
	if td, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(e); err == nil {
		for span := range spansOf(td) {
			return span, nil
		}
	}
	return ptrace.NewSpan(), errDamaged
}

// heldSpan is a span that was taken out of its request.
type heldSpan struct {
	slot slot
	spanIdentity
	origin  *origin
	encoded encodedSpan
	since   time.Time
	// settled says that it has its verdict, and that encoded has been edited.
	settled bool
}

// spanIdentity tells one copy of a span from all other spans.
type spanIdentity struct {
	traceID     pcommon.TraceID
	spanID      pcommon.SpanID
	fingerprint fingerprint
}

// ruleID is the id by which the rules know the span. One that has none gets its
// fingerprint, so that its edit can be told from others.
func (s *spanIdentity) ruleID() trace.SpanID {
	id := trace.SpanID(s.spanID)
	if !id.IsValid() {
		binary.LittleEndian.PutUint64(id[:], uint64(s.fingerprint))
	}
	return id
}

// span returns a copy. The bytes were checked when they were made or restored.
func (s *heldSpan) span() ptrace.Span {
	span, _ := s.encoded.decode()
	return span
}

func (s *heldSpan) encode() []byte {
	return encodeEntry(spanEntry, wordField(s.origin.id), wordField(uint64(s.fingerprint)), boolField(s.settled), s.encoded)
}

// decodeHeldSpan gives the span an origin that has only its id.
func decodeHeldSpan(r *entryReader) (*heldSpan, error) {
	s := &heldSpan{origin: &origin{id: r.word()}}
	s.fingerprint, s.settled, s.encoded = fingerprint(r.word()), r.bool(), r.bytes()
	span, err := s.encoded.decode()
	s.traceID, s.spanID = span.TraceID(), span.SpanID()
	return s, cmp.Or(r.err, err)
}

// newBatch returns an empty batch that can still be read after the next consumer
// fails: the pipeline recycles only batches that it was the first to mark.
func newBatch() ptrace.Traces {
	td := ptrace.NewTraces()
	pref.MarkPipelineOwnedTraces(td)
	return td
}

// appendHeld adds copies of held spans to td, under their resources and scopes.
func appendHeld(td ptrace.Traces, spans []*heldSpan) {
	lists := map[*origin]ptrace.SpanSlice{}
	for _, s := range spans {
		list, found := lists[s.origin]
		if !found {
			decoded, _, _ := s.origin.decode() // checked, as a span's bytes are
			resource := td.ResourceSpans().AppendEmpty()
			decoded.MoveTo(resource)
			list = resource.ScopeSpans().At(0).Spans()
			lists[s.origin] = list
		}
		s.span().MoveTo(list.AppendEmpty())
	}
}

func spansOf(td ptrace.Traces) iter.Seq[ptrace.Span] {
	return func(yield func(ptrace.Span) bool) {
		for _, resource := range td.ResourceSpans().All() {
			for _, scope := range resource.ScopeSpans().All() {
				for _, span := range scope.Spans().All() {
					if !yield(span) {
						return
					}
				}
			}
		}
	}
}
