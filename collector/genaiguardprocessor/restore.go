package genaiguardprocessor

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.opentelemetry.io/collector/extension/xextension/storage"
	"go.opentelemetry.io/collector/pdata/pcommon"
)

var errNoOrigin = errors.New("the entry with its resource and scope is lost")

// restoration brings a tracker back to what it last stored.
type restoration struct {
	*tracker
	store     *store
	telemetry *telemetry
	now       time.Time

	traces  []*traceState
	spans   []*heldSpan
	origins map[uint64]*origin
	damaged bool
}

func restore(ctx context.Context, k *tracker, store *store, client storage.Client, telemetry *telemetry) error {
	r := restoration{
		tracker: k, store: store, telemetry: telemetry, now: time.Now(),
		origins: map[uint64]*origin{},
	}
	if err := store.open(ctx, client, r.visit); err != nil {
		return err
	}
	forgotten := k.memory.forgotten
	if r.damaged {
		forgotten.started = r.now
	}
	store.put(&forgotten.slot, forgotten)

	slices.SortFunc(r.traces, func(a, b *traceState) int { return a.touched.Compare(b.touched) })
	for _, t := range r.traces {
		if older := k.memory.find(t.id); older != nil {
			// Left by a storage that does not write a batch as one.
			k.memory.unshelve(older)
			store.remove(&older.slot)
		}
		k.memory.shelve(t)
	}
	for _, s := range r.spans {
		r.holdAgain(s)
	}
	for _, o := range r.origins {
		if o.holders == 0 {
			store.remove(&o.slot)
		}
	}
	k.enforceLimits(r.now)
	return nil
}

func (r *restoration) visit(at slot, data []byte) error {
	entry, err := openEntry(data)
	if errors.Is(err, errNewerEntry) {
		return err
	}
	if err == nil {
		err = r.decode(at, entry)
	}
	if err != nil {
		r.skip(at, err)
	}
	return nil
}

func (r *restoration) decode(at slot, entry *entryReader) error {
	switch entry.kind {
	case traceEntry:
		t, err := decodeTrace(entry, r.auditor)
		if err == nil {
			t.slot, r.traces = at, append(r.traces, t)
		}
		return err
	case spanEntry:
		s, err := decodeHeldSpan(entry)
		if err == nil {
			s.slot, r.spans = at, append(r.spans, s)
		}
		return err
	case originEntry:
		o, err := decodeOrigin(entry)
		if err == nil {
			o.slot, r.origins[o.id] = at, o
		}
		return err
	case forgottenEntry:
		err := r.memory.forgotten.decode(entry)
		if err == nil {
			r.memory.forgotten.slot = at
		}
		return err
	default:
		return errDamaged
	}
}

func (r *restoration) skip(at slot, cause error) {
	r.damaged = true
	r.telemetry.entryDamaged(at.key(), cause)
	r.store.remove(&at)
}

// holdAgain takes a span back. Its wait begins again, as its senders have been cut off too.
func (r *restoration) holdAgain(s *heldSpan) {
	if s.origin = r.origins[s.origin.id]; s.origin == nil {
		r.skip(s.slot, errNoOrigin)
		return
	}
	t := r.stateOf(s.traceID)
	s.since = r.now
	r.buffer.admit(s)
	if s.settled || !r.addAgain(t, s) {
		r.buffer.settle(s, s.encoded)
	} else {
		t.waiting = append(t.waiting, s)
	}
	// Its request may not have been answered, and so may come again.
	t.see(s.fingerprint)
	r.memory.touch(t, r.now)
}

// addAgain changes no verdict, unless the trace's facts were damaged.
func (r *restoration) addAgain(t *traceState, s *heldSpan) (waits bool) {
	resource, _, _ := s.origin.decode() // decodeOrigin has checked it
	scope := resource.ScopeSpans().At(0).Scope()
	r.converter.Enter(resource.Resource(), scope)
	converted := r.converter.Span(s.span(), scope.Name())
	if t.facts == nil {
		r.startFacts(t, pcommon.NewTimestampFromTime(converted.Start))
	}
	r.prepare(t, &converted, s.spanIdentity)
	return t.facts.Add(converted)
}
