package genaiguard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"

	"github.com/genaiguard/genaiguard/internal/spanfacts"
)

// change is a verdict as the actions make it: what happens to a span's attributes.
type change struct {
	config *config
	scope  spanfacts.Scope
	// The span has the figures from, and leaves with to.
	from, to       figures
	costKey, model string
	flags          ruleSet

	// rareMarks is the guard's attributes that few spans get. The command keeps
	// a change for every edited span, so they have no field each.
	rareMarks []attribute.KeyValue
	total     tokens
	summary   summary

	// repairsCounts moves the counts, and makesWhole corrects them where they are.
	repairsCounts, makesWhole bool
	writesStandardKeys        bool
	movesInvalid, movesToolID bool
	marksOwn                  bool
	hasTotal, dropsSummary    bool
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
	if e.writesStandardKeys || e.model != "" {
		return 5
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

func (e *change) mark(attrs ...attribute.KeyValue) { e.rareMarks = append(e.rareMarks, attrs...) }

func (e *change) markTokens(inputKey, outputKey attribute.Key, t tokens) {
	if t.In+t.Out > 0 {
		e.mark(inputKey.Int64(t.In), outputKey.Int64(t.Out))
	}
}

// marks appends the attributes of the guard's own.
func (e *change) marks(to, original []attribute.KeyValue) []attribute.KeyValue {
	if e.flags != 0 {
		to = append(to, attribute.KeyValue{Key: ViolationsKey, Value: violationsValue(e.flags, original)})
	}
	to = append(to, e.rareMarks...)
	if e.makesWhole && e.from.In != e.to.In {
		to = append(to, OriginalInputTokensKey.Int64(e.from.In))
	}
	if e.makesWhole && e.from.Out != e.to.Out {
		to = append(to, OriginalOutputTokensKey.Int64(e.from.Out))
	}
	if e.marksOwn {
		to = append(to, OwnUsageKey.Bool(true))
	}
	if e.summary != noSummary {
		to = append(to, TraceAccountingKey.String(summaryNames[e.summary]))
	}
	if e.hasTotal {
		to = append(to, TraceInputTokensKey.Int64(e.total.In), TraceOutputTokensKey.Int64(e.total.Out))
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
