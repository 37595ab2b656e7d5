package genaiguardprocessor

import (
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/genaiguard/genaiguard/collector/genaiguardprocessor/pdataspan"
)

// parcel is the settled spans of one request, which leave as one batch. Requests
// are never merged: each has its own metadata, and was of a size that the next
// hop is set up for.
type parcel struct {
	request *request
	load    load
	spans   []settledSpan
	whole   []heldScope // set if spans is all that the request had held
	// batch replaces spans at the first attempt to deliver them.
	batch ptrace.Traces
}

// pack edits the spans and makes a batch of them, outside the processor's lock.
func (p *parcel) pack() {
	var converter pdataspan.Converter
	var judged *round
	for _, s := range p.spans {
		if s.round != judged {
			judged = s.round
			judged.trace.judge()
		}
		converter.Apply(judged.edits[s.index], s.span)
	}
	if p.whole != nil {
		p.batch = batchOfScopes(p.whole)
	} else {
		p.batch = batchOfSpans(p.spans)
	}
	p.spans, p.whole = nil, nil
}

// buffer accounts for every held span, from its arrival to its delivery. It is
// not safe for concurrent use.
type buffer struct {
	// waiting has no verdict yet. Total includes it, and parcels on their way.
	waiting, total load
	outbox         []*parcel
}

func (b *buffer) admit(s heldSpan) {
	s.origin.waiting++
	added := s.load()
	s.origin.request.waiting.add(added)
	b.waiting.add(added)
	b.total.add(added)
}

// release moves a span that has its verdict to its request's parcel.
func (b *buffer) release(s settledSpan) {
	r, moved := s.origin.request, s.load()
	if r.settled == nil {
		r.settled = &parcel{request: r, spans: make([]settledSpan, 0, min(r.waiting.spans, 512))}
		if r.outcome == accepted {
			b.push(r.settled)
		}
	}
	s.origin.waiting--
	r.waiting.subtract(moved)
	b.waiting.subtract(moved)
	r.settled.load.add(moved)
	r.settled.spans = append(r.settled.spans, s)
}

// accept makes the request's held spans the processor's to deliver.
func (b *buffer) accept(r *request) {
	r.outcome = accepted
	if r.settled != nil {
		b.push(r.settled)
	}
}

// refuse leaves the request's held spans to its sender. Their facts stay, and a
// span that comes again counts once.
func (b *buffer) refuse(r *request) {
	r.outcome, r.whole = refused, nil
	b.waiting.subtract(r.waiting)
	b.total.subtract(r.waiting)
	if r.settled != nil {
		b.total.subtract(r.settled.load)
		r.settled = nil
	}
}

func (b *buffer) push(p *parcel) { b.outbox = append(b.outbox, p) }

// pop returns the next parcel, or nil. It still counts towards the total.
func (b *buffer) pop() *parcel {
	if len(b.outbox) == 0 {
		return nil
	}
	p := b.outbox[0]
	b.outbox[0], b.outbox = nil, b.outbox[1:]
	if r := p.request; r.settled == p {
		if r.waiting.spans == 0 {
			p.whole = r.whole
		}
		r.settled, r.whole = nil, nil
	}
	return p
}
