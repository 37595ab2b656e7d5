package genaiguard

import (
	"cmp"
	"encoding/binary"
	"slices"
	"unique"

	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard/internal/spanfacts"
)

type (
	tokens  = spanfacts.Tokens
	details = spanfacts.Details
	figures = spanfacts.Figures
)

// reported is what an ended span says of itself. The rules read it, and nothing
// changes it once it is read.
type reported struct {
	spanfacts.Facts
	spanRef
	// whole is the figures with the cache in the input and the reasoning in the output.
	whole      figures
	scope      spanfacts.Scope
	start, end instant
	// process tells the clocks apart, and is zero for the guard's own.
	process             uint64
	sampled, remoteEcho bool
	flaggedEarlier      ruleSet // by another guard
}

// isCarrier reports whether the span has any figure.
func (r *reported) isCarrier() bool { return !r.whole.IsZero() }

// hadCounts reports whether it has counts, or had before an earlier guard moved them.
func (r *reported) hadCounts() bool {
	return !r.whole.Tokens.IsZero() || r.flaggedEarlier&collisionRules != 0
}

func (r *reported) hasToolID() bool { return r.Role == spanfacts.Tool && r.ID != "" && r.sampled }

// hasLongID reports whether its response id is long enough to be taken for unique.
// Shorter ones collide: Ollama has 999.
func (r *reported) hasLongID() bool {
	const minLength = 20
	return len(r.ID) >= minLength
}

// settledEarlier reports whether an earlier guard has left it only what is its own.
func (r *reported) settledEarlier() bool {
	e := r.Earlier
	return e != nil && (e.Own || !e.Credited.IsZero() || e.DuplicateOf.IsValid() ||
		r.flaggedEarlier.has(UsageAmbiguous) && r.whole.Tokens.IsZero())
}

// endedBefore reports whether a span that began at start, by the clock of the
// given process, is too late to be a part of r. Two clocks prove nothing.
func (r *reported) endedBefore(start instant, process uint64) bool {
	return r.process == process && r.end.before(start)
}

// instant is a time. Where a clock is too coarse to tell two apart, the order in
// which the guard saw them does.
type instant struct {
	nanos int64
	tick  uint64
}

func (a instant) before(b instant) bool {
	return a.nanos < b.nanos || a.nanos == b.nanos && a.tick < b.tick
}

func overlap(aStart, aEnd, bStart, bEnd instant) bool {
	return aStart.before(bEnd) && bStart.before(aEnd)
}

// spanRef names a span in a message.
type spanRef struct {
	id   uint64
	name string
}

func spanKey(id trace.SpanID) uint64 { return binary.BigEndian.Uint64(id[:]) }

func spanID(key uint64) (id trace.SpanID) {
	binary.BigEndian.PutUint64(id[:], key)
	return id
}

// reason is one way of breaking a rule, with what to tell the user. The texts may
// use the variables that message.go lists.
type reason struct {
	rule         Rule
	detail, cure string
}

// verdict is what a usage rule decides.
type verdict struct {
	keep figures
	// why is nil if the span breaks no rule.
	why *reason
	// counted is what other spans count of it, as on the witness. Excess is what
	// nothing explains.
	counted, excess tokens
	witness         spanRef
}

// idVerdict is what the rules say of a tool span's id.
type idVerdict uint8

const (
	noID idVerdict = iota
	idJoined
	idLocal
	idDuplicate
	idOrphaned
	idUnverified
	idVerdictCount
)

var idVerdictNames = []string{"", "joined", "local", "duplicate", "orphaned", "unverified"}

// summary is how sure a root is of its total.
type summary uint8

const (
	noSummary summary = iota
	exactSummary
	ambiguousSummary
	partialSummary
	summaryCount
)

var summaryNames = []string{"", "exact", "ambiguous", "partial"}

// decided is all that the guard has concluded about a span.
type decided struct {
	verdict
	reasons [ruleCount]*reason

	// credited is what it gave up to an ancestor that had left.
	credited tokens
	// total is its genaiguard.trace.* counts, if it hasTotal.
	total       tokens
	duplicateOf uint64
	gained      *gainedNames
	// metered is what the counters already have of keep, from a span that is not exported.
	metered *figures
	// labels is the keys and the values for WithMetricAttributes, in turn. Of two
	// values for a key the last counts.
	labels      []string
	askedAs     string
	missingCall *spanRef

	broken ruleSet
	// gainedBy is the rule whose repair, on another span, gave this one figures.
	gainedBy Rule
	toolID   idVerdict
	summary  summary
	hasTotal bool
	// copyOfOthers says that it was stripped by its own word, not by a comparison.
	copyOfOthers bool
	// aboveUsage says that spans beneath it have counts.
	aboveUsage bool
}

// gainedNames come with another span's figures, and count where a span has none.
type gainedNames struct{ costKey, model, provider string }

func (d *decided) note(why *reason) {
	if why != nil && !d.broken.has(why.rule) {
		d.broken.add(why.rule)
		d.reasons[why.rule] = why
	}
}

func (d *decided) acquit(rule Rule) {
	d.broken &^= 1 << rule
	d.reasons[rule] = nil
}

// outcome is a span with its verdict: all that an edit, a message or a metric needs.
type outcome struct {
	reported
	decided
}

// gain adds figures that another span gives up, under the rule that repairs that one.
func (o *outcome) gain(gained figures, from *reported, rule Rule) {
	o.keep, o.gainedBy = o.keep.Plus(gained), rule
	if o.gained == nil {
		o.gained = new(gainedNames)
	}
	o.gained.costKey = cmp.Or(o.gained.costKey, from.CostKey)
}

func (o *outcome) model() string {
	if o.Model == "" && o.gained != nil {
		return o.gained.model
	}
	return o.Model
}

func (o *outcome) provider() string {
	if o.Provider == "" && o.gained != nil {
		return o.gained.provider
	}
	return o.Provider
}

// takeNames fills in the names and the labels that the span lacks.
func (o *outcome) takeNames(from *outcome) {
	if o.gained == nil {
		o.gained = new(gainedNames)
	}
	o.gained.model, o.gained.provider = cmp.Or(o.model(), from.model()), cmp.Or(o.provider(), from.provider())
	o.labels = slices.Concat(from.labels, o.labels)
}

func (o *outcome) costKey() string {
	if o.whole.Cost == 0 && o.gained != nil {
		return cmp.Or(o.gained.costKey, o.CostKey)
	}
	return o.CostKey
}

func (o *outcome) inDoubt() bool { return (o.broken | o.flaggedEarlier).has(UsageAmbiguous) }

// detached returns a shared copy of a text that is to outlive its trace, whose facts
// it would otherwise keep alive.
func detached(text string) string {
	if text == "" {
		return ""
	}
	return unique.Make(text).Value()
}
