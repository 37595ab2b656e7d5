package genaiguard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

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

// Empty reports whether e leaves the span's attributes as they are.
func (e Edit) Empty() bool { return e.change == nil }

// Prefix returns the prefix under which e puts what it moves.
func (e Edit) Prefix() string {
	if e.Empty() {
		return defaultPrefix
	}
	return e.change.config.prefix
}

// Apply returns an edited copy of attrs, in which no value is lost. It looks
// only at the keys that the guard reads and those under [Edit.Prefix].
func (e Edit) Apply(attrs []attribute.KeyValue) []attribute.KeyValue {
	if e.Empty() {
		return slices.Clone(attrs)
	}
	return e.change.apply(attrs)
}

// change is a verdict as the actions make it: what happens to a span's attributes.
type change struct {
	config *config
	scope  spanfacts.Scope
	// The span has the figures from, and leaves with to.
	from, to       figures
	costKey, model string
	flags          ruleSet

	excess, credited, total tokens
	// subtotal is set on a span that keeps a remainder: that, and all beneath it.
	subtotal    tokens
	duplicateOf uint64
	summary     summary

	// repairsCounts moves the counts, and makesWhole corrects them where they are.
	repairsCounts, makesWhole bool
	writesStandardKeys        bool
	movesInvalid, movesToolID bool
	marksOwn                  bool
	hasTotal, dropsSummary    bool
}

// reportedRules returns the rules broken, other than ignored ones. What is not
// exported breaks none.
func (o *outcome) reportedRules(c *config) ruleSet {
	if !o.sampled {
		return 0
	}
	return o.broken &^ c.rulesBy[Ignore]
}

func (o *outcome) isRejected(c *config) bool { return o.reportedRules(c)&c.rulesBy[Reject] != 0 }

// mayChange is a quick test that is false for most spans.
func (o *outcome) mayChange(c *config) bool {
	return o.sampled && (o.reportedRules(c) != 0 || o.hasTotal || o.summary != noSummary || o.NonStandard || o.Earlier != nil || o.keep != o.whole || o.gained != nil)
}

func (o *outcome) edit(c *config, traceID trace.TraceID) Edit {
	e := Edit{TraceID: traceID, SpanID: spanID(o.id), Reject: o.isRejected(c)}
	if o.mayChange(c) {
		if made := new(change); made.fill(o, c) {
			made.scope = spanfacts.Scope{Name: detached(made.scope.Name), Version: detached(made.scope.Version)}
			made.costKey, made.model = detached(made.costKey), detached(made.model)
			e.change = made
		}
	}
	return e
}

// fill turns a verdict into a change, and reports whether that does anything.
func (e *change) fill(o *outcome, c *config) bool {
	e.config, e.scope, e.costKey, e.flags = c, o.scope, o.costKey(), o.reportedRules(c)
	e.summary, e.total, e.hasTotal = o.summary, o.total, o.hasTotal
	e.dropsSummary = o.Earlier != nil && (o.Earlier.HasTotal || o.Earlier.Accounting != "")
	if e.flags.has(UsageAmbiguous) || e.flags != 0 && o.why == leftToOpenCalls {
		e.excess = o.excess
	}

	strips := c.rulesBy[Strip]
	repairs, to := o.broken&strips, o.keep
	if repairs&collisionRules == 0 {
		to = to.Max(o.whole)
	}
	if !strips.has(o.gainedBy) {
		to = to.Min(o.whole)
	} else if o.Model == "" {
		e.model = o.model()
	}
	if e.repairsCounts = to.Tokens != o.whole.Tokens; e.repairsCounts {
		e.credited, e.duplicateOf = o.credited, o.duplicateOf
	} else if e.makesWhole = repairs.has(UsageUnderstated); !e.makesWhole {
		to.Tokens = o.Written.Tokens
	}
	e.from, e.to = o.Written, to

	changed := e.repairsCounts || e.makesWhole || to.Details != o.Written.Details
	// Without explicit zeros Langfuse may estimate a call's tokens from its text. With
	// them MLflow ignores the spans beneath it.
	needsZeros := o.Role.IsCall() && to.Bare == 0 && (!o.aboveUsage || o.CountsInContent)
	e.writesStandardKeys = changed && (to.In+to.Out > 0 || needsZeros) ||
		o.NonStandard && strips.has(UsageDoubleCounted) && to.In+to.Out > 0
	if o.NonStandard && e.writesStandardKeys && o.Role == spanfacts.Model && to.In+to.Out > 0 {
		e.model = cmp.Or(e.model, o.Model) // without it Phoenix takes some for no call
	}
	if e.repairsCounts && o.aboveUsage && to.In+to.Out > 0 {
		e.subtotal = to.Tokens.Plus(o.counted)
	}
	e.movesInvalid, e.movesToolID = repairs.has(UsageInvalid), repairs&toolIDRules != 0
	if to.Tokens.IsZero() {
		keepsDetails := !to.IsZero() && !o.broken.has(UsageAmbiguous) && !o.copyOfOthers
		e.marksOwn = changed && (keepsDetails || o.FiguresInContent && !needsZeros)
	} else {
		looksUnderstated := changed && (to.Cache() > to.In || to.Reasoning > to.Out)
		e.marksOwn = repairs.has(UsageAmbiguous) || e.repairsCounts || e.from.Details.Less(to.Details) != details{} || looksUnderstated
	}
	return changed || e.model != "" || e.writesStandardKeys || e.flags != 0 || e.summary != noSummary || e.hasTotal || e.dropsSummary
}

const modelKey attribute.Key = "gen_ai.request.model"

// standardKeys is where the guard writes each figure.
var standardKeys = [...]attribute.Key{
	spanfacts.Input: spanfacts.InputTokens, spanfacts.Output: spanfacts.OutputTokens, spanfacts.Total: spanfacts.TotalTokens,
	spanfacts.CacheRead: spanfacts.CacheReadTokens, spanfacts.CacheWrite: spanfacts.CacheWriteTokens, spanfacts.Reasoning: spanfacts.ReasoningTokens,
}

func countOf(f *figures, m spanfacts.Meaning) int64 {
	return [...]int64{
		spanfacts.Input: f.In, spanfacts.Output: f.Out, spanfacts.Total: f.Bare,
		spanfacts.CacheRead: f.CacheRead, spanfacts.CacheWrite: f.CacheWrite, spanfacts.Reasoning: f.Reasoning,
	}[m]
}

// fate is what becomes of one attribute.
type fate uint8

const (
	stays fate = iota
	moves
	// goes is for a value that the guard writes again.
	goes
	// isCorrected is for an understated count.
	isCorrected
)

func (e *change) apply(attrs []attribute.KeyValue) []attribute.KeyValue {
	var buffer [16]attribute.KeyValue
	added := e.marks(buffer[:0], attrs)
	edited := make([]attribute.KeyValue, 0, len(attrs)+len(added)+e.roomForFigures())
	taken := e.config.keys.takenIn(attrs, make([]attribute.Key, 0, 16))
	// A figure that stays under gen_ai.usage. needs no standard key: some backends
	// add up every number there.
	var staying [len(standardKeys)]bool
	for i := range attrs {
		kv := &attrs[i]
		m := e.config.table.MeaningOf(string(kv.Key), e.scope)
		switch e.fateOf(kv, m, added) {
		case stays:
			edited = append(edited, *kv)
			if m >= spanfacts.CacheRead && m <= spanfacts.Reasoning && strings.HasPrefix(string(kv.Key), spanfacts.UsagePrefix) {
				staying[m] = true
			}
		case moves:
			taken = append(taken, e.config.keys.vacant(kv.Key, m, taken))
			edited = append(edited, attribute.KeyValue{Key: taken[len(taken)-1], Value: kv.Value})
		case isCorrected:
			edited = append(edited, kv.Key.Int64(countOf(&e.to, m)))
		}
	}
	return append(e.appendFigures(edited, &staying), added...)
}

func (e *change) roomForFigures() int {
	if e.writesStandardKeys {
		return 4
	}
	return 0
}

func (e *change) fateOf(kv *attribute.KeyValue, m spanfacts.Meaning, added []attribute.KeyValue) fate {
	var movesAside bool
	switch m {
	case spanfacts.Input, spanfacts.Output:
		return e.fateOfCount(kv, m)
	case spanfacts.Total:
		_, valid := spanfacts.ParseCount(&kv.Value)
		movesAside = e.repairsCounts || !valid && e.movesInvalid
	case spanfacts.CacheRead, spanfacts.CacheWrite, spanfacts.Reasoning:
		to := countOf(&e.to, m)
		movesAside = to != countOf(&e.from, m) || to == 0 && e.repairsCounts
	case spanfacts.UsageDetail:
		movesAside = e.repairsCounts
	case spanfacts.UsageDocument:
		movesAside = e.repairsCounts || e.makesWhole || e.from.Cache() > e.to.Cache() || e.from.Reasoning > e.to.Reasoning
	case spanfacts.Cost, spanfacts.CostDetail:
		movesAside = e.to.Cost != e.from.Cost
	case spanfacts.ToolID:
		movesAside = e.movesToolID && kv.Value != attribute.StringValue("")
	case spanfacts.GuardMark:
		isSummary := kv.Key == TraceAccountingKey || kv.Key == TraceInputTokensKey || kv.Key == TraceOutputTokensKey
		if isSummary || slices.ContainsFunc(added, func(mark attribute.KeyValue) bool { return mark.Key == kv.Key }) {
			return goes
		}
	}
	if movesAside {
		return moves
	}
	return stays
}

func (e *change) fateOfCount(kv *attribute.KeyValue, m spanfacts.Meaning) fate {
	n, valid := spanfacts.ParseCount(&kv.Value)
	from, to := countOf(&e.from, m), countOf(&e.to, m)
	rewritten := e.writesStandardKeys && kv.Key == standardKeys[m]
	switch {
	case e.repairsCounts, !valid && e.movesInvalid, (rewritten || from != to) && (!valid || n != from):
		return moves
	case rewritten:
		return goes
	case from != to:
		return isCorrected
	}
	return stays
}

func (e *change) appendFigures(attrs []attribute.KeyValue, staying *[len(standardKeys)]bool) []attribute.KeyValue {
	if e.writesStandardKeys {
		attrs = append(attrs, standardKeys[spanfacts.Input].Int64(e.to.In), standardKeys[spanfacts.Output].Int64(e.to.Out))
	}
	if e.repairsCounts && e.to.Bare > 0 {
		attrs = append(attrs, standardKeys[spanfacts.Total].Int64(e.to.Bare))
	}
	for m := spanfacts.CacheRead; m <= spanfacts.Reasoning; m++ {
		if n := countOf(&e.to, m); n > 0 && !staying[m] && (e.writesStandardKeys || e.repairsCounts || n != countOf(&e.from, m)) {
			attrs = append(attrs, standardKeys[m].Int64(n))
		}
	}
	if e.model != "" {
		attrs = withModel(attrs, e.model)
	}
	if !e.subtotal.IsZero() {
		attrs = append(attrs, subtotalForMLflow(e.subtotal, e.from.Details))
	}
	if e.to.Cost > 0 && e.to.Cost != e.from.Cost {
		attrs = append(attrs, attribute.Float64(cmp.Or(e.costKey, spanfacts.UsageCost), e.to.Cost))
	}
	return attrs
}

func withModel(attrs []attribute.KeyValue, model string) []attribute.KeyValue {
	i := slices.IndexFunc(attrs, func(kv attribute.KeyValue) bool { return kv.Key == modelKey })
	if i < 0 {
		return append(attrs, modelKey.String(model))
	}
	if attrs[i].Value.AsString() == "" {
		attrs[i] = modelKey.String(model)
	}
	return attrs
}

// subtotalForMLflow keeps a remainder from hiding the calls beneath it. MLflow counts
// only the top-most span with usage, and prefers this key.
func subtotalForMLflow(t tokens, d details) attribute.KeyValue {
	return attribute.String(spanfacts.MLflowUsage, fmt.Sprintf(
		`{"input_tokens":%d,"output_tokens":%d,"total_tokens":%d,"cache_read_input_tokens":%d,"cache_creation_input_tokens":%d}`,
		t.In, t.Out, t.In+t.Out, d.CacheRead, d.CacheWrite))
}

// marks appends the attributes of the guard's own.
func (e *change) marks(to, original []attribute.KeyValue) []attribute.KeyValue {
	pair := func(inputKey, outputKey attribute.Key, t tokens) {
		to = append(to, inputKey.Int64(t.In), outputKey.Int64(t.Out))
	}
	if e.flags != 0 {
		to = append(to, attribute.KeyValue{Key: ViolationsKey, Value: violationsValue(e.flags, original)})
	}
	if e.excess.In+e.excess.Out > 0 {
		pair(UnattributedInputTokensKey, UnattributedOutputTokensKey, e.excess)
	}
	if e.credited.In+e.credited.Out > 0 {
		pair(CreditedInputTokensKey, CreditedOutputTokensKey, e.credited)
	}
	if e.makesWhole && e.from.In != e.to.In {
		to = append(to, OriginalInputTokensKey.Int64(e.from.In))
	}
	if e.makesWhole && e.from.Out != e.to.Out {
		to = append(to, OriginalOutputTokensKey.Int64(e.from.Out))
	}
	if e.marksOwn {
		to = append(to, OwnUsageKey.Bool(true))
	}
	if e.duplicateOf != 0 {
		to = append(to, DuplicateOfKey.String(spanID(e.duplicateOf).String()))
	}
	if e.summary != noSummary {
		to = append(to, TraceAccountingKey.String(summaryNames[e.summary]))
	}
	if e.hasTotal {
		pair(TraceInputTokensKey, TraceOutputTokensKey, e.total)
	}
	return to
}

// singleViolations saves the usual edit two allocations.
var singleViolations = func() (values [ruleCount]attribute.Value) {
	for rule := range ruleCount {
		values[rule] = attribute.StringSliceValue([]string{rule.String()})
	}
	return values
}()

// violationsValue lists flags after those of an earlier guard.
func violationsValue(flags ruleSet, original []attribute.KeyValue) attribute.Value {
	var names []string
	for i := range original {
		if original[i].Key == ViolationsKey {
			names = spanfacts.Strings(&original[i].Value)
		}
	}
	for rule := range flags.all {
		if flags == 1<<rule && names == nil {
			return singleViolations[rule]
		}
		if !slices.Contains(names, rule.String()) {
			names = append(names, rule.String())
		}
	}
	return attribute.StringSliceValue(names)
}
