package genaiguard

import (
	"encoding/binary"
	"slices"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard/internal/spanfacts"
)

type tokens = spanfacts.Tokens

// instant is a timestamp, with the order of events to break a tie.
type instant struct {
	nanos int64
	tick  uint64 // zero only in the zero instant
}

func (a instant) isSet() bool { return a.tick != 0 }

func (a instant) before(b instant) bool {
	return a.nanos < b.nanos || a.nanos == b.nanos && a.tick < b.tick
}

func earliest(a, b instant) instant {
	if !a.isSet() || b.isSet() && b.before(a) {
		return b
	}
	return a
}

func spanKey(id trace.SpanID) uint64 { return binary.BigEndian.Uint64(id[:]) }

func spanID(key uint64) (id trace.SpanID) {
	binary.BigEndian.PutUint64(id[:], key)
	return id
}

// spanRef names a span in a message.
type spanRef struct {
	id   uint64
	name string
}

// record is an ended span on its way through the judge.
type record struct {
	spanfacts.Facts
	spanRef
	scope      string
	start, end instant
	verdict
	evidence

	node      *node
	nextReady *record
	endOrder  uint64 // the tick of its end
	// For a tool span: the tick at which it began to wait, and for how many spans still.
	waitingSince uint64
	suspectsLeft int32
	suspectsAll  bool // not only those that are known to be model calls

	sampled, remoteEcho   bool
	awaitsUsage, awaitsID bool
	isCreditor            bool
	retained              bool  // the judge may still point to it once it is ready
	left                  bool  // judged in an earlier round; the verdict stands
	vouched               bool  // its usage is marked as its own, although it is in no doubt
	cause, doubt          cause // of a double count, and of an ambiguity
	loss                  cause // why spans beneath it may be missing, if they may

	// For a processor only.
	span sdktrace.ReadOnlySpan // until it is passed on
	held *heldSpan
}

// verdict is what the rules decided for a span.
type verdict struct {
	// keep is what the span may leave with. counted is what its ancestors count
	// for it, which includes what it gave up to a twin or a creditor.
	keep, counted tokens
	// excess is what nothing beneath explains.
	excess tokens
	// credit is what late descendants must still give up, and credited is what
	// this span gave up as one.
	credit, credited tokens
	total            Usage // beneath a root
	duplicateOf      uint64

	broken    ruleSet
	toolID    idVerdict
	summary   summary
	judged    bool
	early     bool // judged while something that it depends on was unknown
	uncertain bool // a limit may have hidden a twin
	movesCost bool
}

// evidence is what a violation's message says.
type evidence struct {
	beneath tokens
	witness spanRef
	askedAs string // the id under which a model asked for this tool
}

// summary is the value of genaiguard.trace.accounting.
type summary uint8

const (
	noSummary summary = iota
	exactSummary
	ambiguousSummary
	partialSummary
)

var summaryNames = []string{"", "exact", "ambiguous", "partial"}

func earlierSummary(f *spanfacts.Facts) summary {
	if f.Rare == nil {
		return noSummary
	}
	return summary(max(slices.Index(summaryNames, f.Rare.Accounting), 0))
}

func (r *record) isCarrier() bool { return r.sampled && !r.Usage.IsZero() }

func (r *record) hasToolID() bool { return r.Role == spanfacts.Tool && r.ID != "" }

func (r *record) hasInvalidCount() bool { return r.Rare != nil && r.Rare.InvalidKey != "" }

// brokeEarlier returns the rules that an earlier guard flagged.
func (r *record) brokeEarlier() (rules ruleSet) {
	if r.Rare != nil {
		rules = rulesNamed(r.Rare.Violations)
	}
	return rules
}

// carried reports whether the span had usage before any guard repaired it.
func (r *record) carried() bool { return r.isCarrier() || r.Rare != nil && r.strippedEarlier() }

func (r *record) strippedEarlier() bool { return r.brokeEarlier()&collisionRules != 0 }

func (r *record) wasCredited() bool { return r.Rare != nil && !r.Rare.Credited.IsZero() }

// settledEarlier reports whether an earlier guard found the usage to be the span's own.
func (r *record) settledEarlier() bool { return r.Rare != nil && (r.Rare.Own || r.wasCredited()) }

// twinKeeper returns the span that kept the tokens which this one lost as a twin.
func (r *record) twinKeeper() uint64 {
	if r.duplicateOf == 0 && r.Rare != nil {
		return spanKey(r.Rare.DuplicateOf)
	}
	return r.duplicateOf
}

func (r *record) isWaiting() bool { return r.awaitsUsage || r.awaitsID }

func (r *record) flagAmbiguous(why cause) {
	if !r.broken.has(UsageAmbiguous) {
		r.broken.add(UsageAmbiguous)
		r.doubt = why
	}
}

func (r *record) flagDoubleCounted(why cause) {
	r.broken.add(UsageDoubleCounted)
	r.cause = why
}
