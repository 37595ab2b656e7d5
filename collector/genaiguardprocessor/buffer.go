package genaiguardprocessor

// load is an amount of buffered data.
type load struct{ spans, bytes int }

func (l load) plus(m load) load  { return load{l.spans + m.spans, l.bytes + m.bytes} }
func (l load) minus(m load) load { return load{l.spans - m.spans, l.bytes - m.bytes} }

func (l load) exceeds(limit load) bool { return l.spans > limit.spans || l.bytes > limit.bytes }
func (l load) reaches(limit load) bool { return l.spans >= limit.spans || l.bytes >= limit.bytes }

func loadOf(s *heldSpan) load { return load{1, len(s.encoded)} }

// parcel is settled spans of one request, which leave as one batch. Requests are
// never merged: each has its own metadata, and was of a size that the next hop is
// set up for.
type parcel struct {
	request *request
	spans   []*heldSpan
}

// buffer accounts for every held span and keeps it in storage, from its arrival to
// its delivery. It is not safe for concurrent use.
type buffer struct {
	store *store
	// total is all that is held, and settled the spans among it that have a verdict.
	total, settled load
	// outbox is the accepted requests that have settled spans.
	outbox []*request
}

func (b *buffer) waiting() load { return b.total.minus(b.settled) }

func (b *buffer) admit(s *heldSpan) {
	if s.origin.holders++; s.origin.holders == 1 {
		b.total.bytes += len(s.origin.encoded)
		b.store.put(&s.origin.slot, s.origin)
	}
	b.total = b.total.plus(loadOf(s))
	b.store.put(&s.slot, s)
}

// settle gives a span its final form, and queues it for delivery.
func (b *buffer) settle(s *heldSpan, edited encodedSpan) {
	b.total.bytes += len(edited) - len(s.encoded)
	s.encoded, s.settled = edited, true
	b.settled = b.settled.plus(loadOf(s))
	b.store.put(&s.slot, s)
	b.queue(parcel{s.origin.request, []*heldSpan{s}})
}

// discard lets go of a span that was delivered, or is not the processor's to deliver.
func (b *buffer) discard(s *heldSpan) {
	if s.origin.holders--; s.origin.holders == 0 {
		b.total.bytes -= len(s.origin.encoded)
		b.store.remove(&s.origin.slot)
	}
	b.total = b.total.minus(loadOf(s))
	if s.settled {
		b.settled = b.settled.minus(loadOf(s))
	}
	b.store.remove(&s.slot)
}

// accept makes the request's held spans the processor's to deliver.
func (b *buffer) accept(r *request) {
	r.accepted = true
	if len(r.settled) > 0 {
		b.outbox = append(b.outbox, r)
	}
}

func (b *buffer) queue(p parcel) {
	r := p.request
	if r.accepted && len(r.settled) == 0 {
		b.outbox = append(b.outbox, r)
	}
	r.settled = append(r.settled, p.spans...)
}

// pop returns the next parcel, which has no request if there is none. Its spans count
// until they are discarded.
func (b *buffer) pop() (p parcel) {
	if len(b.outbox) > 0 {
		r := b.outbox[0]
		b.outbox[0], b.outbox = nil, b.outbox[1:]
		p, r.settled = parcel{r, r.settled}, nil
	}
	return p
}
