package genaiguard

import (
	"encoding/binary"
	"slices"

	"github.com/genaiguard/genaiguard/internal/spanfacts"
)

// entry is what is kept of one finished span.
type entry struct {
	id, parent uint64
	start, end int64
	*label
	facts *spanfacts.Facts // nil for a plain span
	// verdict is set on a span that has left, unless it simply kept its usage.
	verdict *verdict
	kind    parentage
	traits  traits
}

type traits uint8

const (
	traitWaits traits = 1 << iota
	traitUnsampled
	traitEchoes
	traitIncomplete
	traitFacts
	traitRare
)

func (e *entry) is(t traits) bool { return e.traits&t != 0 }

func (e *entry) set(t traits, on bool) {
	if e.traits &^= t; on {
		e.traits |= t
	}
}

// packedEntries stores a trace's entries as bytes. Millions may be kept: this
// takes a third of the memory, and leaves the garbage collector little to scan.
type packedEntries struct {
	bytes    []byte
	labels   []*label
	rares    []*spanfacts.Rare
	verdicts []storedVerdict // in the order of their entries
	// The first settled entries wait no more, whatever their bytes say.
	count, withFacts, settled int32
}

type storedVerdict struct {
	entry int32
	verdict
}

// add stores e with the facts f, which may be nil, and without its verdict.
func (s *packedEntries) add(e *entry, f *spanfacts.Facts) {
	e.set(traitFacts, f != nil)
	e.set(traitRare, f != nil && f.Rare != nil)
	var buffer [256]byte
	b := append(buffer[:0], byte(e.traits), byte(e.kind)) // both are below 128, so they read as varints
	for _, n := range [...]uint64{e.id, e.parent, uint64(e.start)} {
		b = binary.LittleEndian.AppendUint64(b, n)
	}
	b = binary.AppendUvarint(binary.AppendUvarint(b, uint64(e.end-e.start)), s.indexOf(e.label))
	if f != nil {
		b = f.Pack(b)
		if s.withFacts++; f.Rare != nil {
			s.rares = append(s.rares, f.Rare)
		}
	}
	if size := len(s.bytes) + len(b); size > cap(s.bytes) {
		// Most traces are small and many are kept, so grow by less than append would.
		s.bytes = append(slices.Grow([]byte(nil), max(size+size/4+128, 448)), s.bytes...)
	}
	s.bytes = append(s.bytes, b...)
	s.count++
}

func (s *packedEntries) indexOf(l *label) uint64 {
	const searched = 16
	recent := max(len(s.labels)-searched, 0)
	if i := slices.Index(s.labels[recent:], l); i >= 0 {
		return uint64(recent + i)
	}
	if s.labels == nil {
		s.labels = make([]*label, 0, 6)
	}
	s.labels = append(s.labels, l)
	return uint64(len(s.labels) - 1)
}

// unpackedEntries is reusable room for one trace's entries.
type unpackedEntries struct {
	entries  []entry
	facts    []spanfacts.Facts
	unpacker spanfacts.Unpacker
}

func (u *unpackedEntries) clear() {
	clear(u.entries)
	clear(u.facts)
	u.unpacker.Reset(nil)
}

func (u *unpackedEntries) unpack(s *packedEntries) {
	u.entries = slices.Grow(u.entries[:0], int(s.count))[:s.count]
	u.facts = slices.Grow(u.facts[:0], int(s.withFacts))[:s.withFacts]
	in, facts, rares := &u.unpacker, u.facts, s.rares
	in.Reset(s.bytes)
	for i := range u.entries {
		e := &u.entries[i]
		e.traits, e.kind = traits(in.Uvarint()), parentage(in.Uvarint())
		e.id, e.parent, e.start = in.Uint64(), in.Uint64(), int64(in.Uint64())
		e.end, e.label = e.start+int64(in.Uvarint()), s.labels[in.Uvarint()]
		if i < int(s.settled) {
			e.set(traitWaits, false)
		}
		if e.is(traitFacts) {
			e.facts, facts = &facts[0], facts[1:]
			in.Unpack(e.facts)
			e.facts.Model, e.facts.Subject = e.model, e.subject
		}
		if e.is(traitRare) {
			e.facts.Rare, rares = rares[0], rares[1:]
		}
	}
	for i := range s.verdicts {
		u.entries[s.verdicts[i].entry].verdict = &s.verdicts[i].verdict
	}
}
