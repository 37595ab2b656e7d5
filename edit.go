package genaiguard

import (
	"slices"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard/internal/spanfacts"
)

// Edit is what the guard does to one span. The zero Edit does nothing.
type Edit struct {
	TraceID trace.TraceID
	SpanID  trace.SpanID
	// Reject says that the span is withheld.
	Reject bool

	change *change // nil if there is none
}

// change is what an edit does to a span's attributes.
type change struct {
	steps       steps
	summary     summary
	flags       ruleSet
	keys        *movedKeys
	duplicateOf uint64
	keepBare    int64

	keep, excess, credited, total Usage
}

type steps uint8

const (
	moveUsage steps = 1 << iota
	moveCost
	moveInvalid
	moveToolID
	writeCounts
	writeOwn
)

// needsEdit is a quick test that is false for nearly every span.
func (r *record) needsEdit(c *config) bool {
	return r.reportedRules(c) != 0 || r.summary != noSummary || r.NonStandard || r.vouched
}

func (r *record) reportedRules(c *config) ruleSet { return r.broken &^ c.rulesBy[Ignore] }

func (r *record) isRejected(c *config) bool { return r.broken&c.rulesBy[Reject] != 0 }

func (r *record) edit(c *config, traceID trace.TraceID) Edit {
	e := Edit{TraceID: traceID, SpanID: spanID(r.id), Reject: r.isRejected(c)}
	if r.needsEdit(c) {
		if found := r.change(c); !found.isEmpty() {
			e.change = new(change)
			*e.change = found
		}
	}
	return e
}

// change turns a verdict into steps, by the action of each rule.
func (r *record) change(c *config) change {
	if !r.sampled {
		return change{}
	}
	e := change{keys: &c.keys, flags: r.reportedRules(c)}
	e.summary, e.total, e.keep = r.summary, r.total, usageOf(r.Usage)
	if e.flags.has(UsageAmbiguous) {
		e.excess = usageOf(r.excess)
	}

	repairs := r.broken & c.rulesBy[Strip]
	if repairs&collisionRules != 0 && r.keep != r.Usage {
		e.steps |= moveUsage
		e.keep, e.credited, e.duplicateOf = usageOf(r.keep), usageOf(r.credited), r.duplicateOf
		if e.keepBare = r.keep.Bare; r.movesCost {
			e.steps |= moveCost
		}
		// Without explicit zeros Langfuse estimates a call's tokens from its text.
		if e.keep != (Usage{}) || r.Role.IsCall() && r.keep.Bare == 0 {
			e.steps |= writeCounts
		}
	}
	if (repairs.has(UsageAmbiguous) || r.vouched && c.rulesBy[Strip].has(UsageAmbiguous)) && !r.keep.IsZero() {
		e.steps |= writeOwn
	}
	if repairs.has(UsageInvalid) {
		e.steps |= moveInvalid
	}
	if repairs&toolIDRules != 0 {
		e.steps |= moveToolID
	}
	if r.NonStandard && e.keep != (Usage{}) && c.rulesBy[Strip].has(UsageDoubleCounted) {
		e.steps |= writeCounts | moveInvalid // which may be in their place
	}
	return e
}

func (e *change) isEmpty() bool { return e.steps == 0 && e.flags == 0 && e.summary == noSummary }

// Empty reports whether e leaves the span's attributes as they are.
func (e Edit) Empty() bool { return e.change == nil }

// Prefix returns the prefix under which e puts what it moves.
func (e Edit) Prefix() string {
	if e.Empty() {
		return defaultPrefix
	}
	return e.change.keys.prefix
}

// Apply returns an edited copy of attrs, in which no value is lost. It looks
// only at the keys that the guard reads and those under [Edit.Prefix].
func (e Edit) Apply(attrs []attribute.KeyValue) []attribute.KeyValue {
	if e.Empty() {
		return slices.Clone(attrs)
	}
	return e.change.apply(attrs)
}

func (e *change) apply(attrs []attribute.KeyValue) []attribute.KeyValue {
	var buffer [12]attribute.KeyValue
	added := e.additions(buffer[:0], attrs)
	edited := make([]attribute.KeyValue, len(attrs)+len(added))
	copy(edited, attrs)
	taken := e.keys.takenIn(attrs, make([]attribute.Key, 0, 16))
	kept := 0
	for i := range attrs {
		kv := &edited[i]
		group := spanfacts.GroupOf(string(kv.Key))
		if e.moves(kv, group) {
			kv.Key = e.keys.vacant(kv.Key, group, taken)
			taken = append(taken, kv.Key)
		} else if e.replaces(kv.Key, group, added) {
			continue
		}
		if kept < i {
			edited[kept] = *kv
		}
		kept++
	}
	return append(edited[:kept], added...)
}

func (e *change) moves(kv *attribute.KeyValue, group spanfacts.Group) bool {
	switch group {
	case spanfacts.Count:
		_, valid := spanfacts.ParseCount(&kv.Value)
		return e.steps&moveUsage != 0 || e.steps&moveInvalid != 0 && !valid
	case spanfacts.UsageDetail:
		return e.steps&moveUsage != 0
	case spanfacts.Cost:
		return e.steps&moveCost != 0
	case spanfacts.ToolID:
		return e.steps&moveToolID != 0 && kv.Value != attribute.StringValue("")
	default:
		return false
	}
}

// replaces reports whether e supersedes the attribute with this key. That is only
// ever the guard's own, or a count whose value it writes again.
func (e *change) replaces(key attribute.Key, group spanfacts.Group, added []attribute.KeyValue) bool {
	if group != spanfacts.Count && !spanfacts.IsGuardKey(string(key)) {
		return false
	}
	return e.summary != noSummary && (key == spanfacts.TraceInput || key == spanfacts.TraceOutput) ||
		slices.ContainsFunc(added, func(kv attribute.KeyValue) bool { return kv.Key == key })
}

func (e *change) additions(to, original []attribute.KeyValue) []attribute.KeyValue {
	pair := func(inputKey, outputKey string, u Usage) {
		to = append(to, attribute.Int64(inputKey, u.InputTokens), attribute.Int64(outputKey, u.OutputTokens))
	}
	if e.steps&writeCounts != 0 {
		pair(spanfacts.InputTokens, spanfacts.OutputTokens, e.keep)
	}
	if e.keepBare > 0 {
		to = append(to, attribute.Int64(spanfacts.TotalTokens, e.keepBare))
	}
	if e.flags != 0 {
		to = append(to, attribute.KeyValue{Key: spanfacts.Violations, Value: violationsValue(e.flags, original)})
	}
	if e.excess != (Usage{}) {
		pair(spanfacts.UnattributedInput, spanfacts.UnattributedOutput, e.excess)
	}
	if e.credited != (Usage{}) {
		pair(spanfacts.CreditedInput, spanfacts.CreditedOutput, e.credited)
	}
	if e.steps&writeOwn != 0 {
		to = append(to, attribute.Bool(spanfacts.OwnUsage, true))
	}
	if e.duplicateOf != 0 {
		to = append(to, attribute.String(spanfacts.DuplicateOf, spanID(e.duplicateOf).String()))
	}
	if e.summary != noSummary {
		to = append(to, attribute.String(spanfacts.TraceAccounting, summaryNames[e.summary]))
	}
	if e.summary == exactSummary {
		pair(spanfacts.TraceInput, spanfacts.TraceOutput, e.total)
	}
	return to
}

// singleViolations saves the usual edit two allocations.
var singleViolations = func() map[ruleSet]attribute.Value {
	values := map[ruleSet]attribute.Value{}
	for rule := range ruleCount {
		values[1<<rule] = attribute.StringSliceValue([]string{rule.String()})
	}
	return values
}()

// violationsValue lists flags after those of an earlier guard.
func violationsValue(flags ruleSet, original []attribute.KeyValue) attribute.Value {
	var names []string
	for i := range original {
		if original[i].Key == spanfacts.Violations {
			names = spanfacts.Strings(&original[i].Value)
		}
	}
	if value, ok := singleViolations[flags]; ok && names == nil {
		return value
	}
	for rule := range flags.all {
		if !slices.Contains(names, rule.String()) {
			names = append(names, rule.String())
		}
	}
	return attribute.StringSliceValue(names)
}
