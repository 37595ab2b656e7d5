package genaiguard

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Usage is a number of tokens. The input includes those read from a cache and
// written to one, and the output includes the reasoning.
type Usage struct {
	InputTokens      int64 `json:"input_tokens"`
	OutputTokens     int64 `json:"output_tokens"`
	CacheReadTokens  int64 `json:"cache_read_tokens,omitzero"`
	CacheWriteTokens int64 `json:"cache_write_tokens,omitzero"`
	ReasoningTokens  int64 `json:"reasoning_tokens,omitzero"`
}

func usageOf(f *figures) Usage { return Usage{f.In, f.Out, f.CacheRead, f.CacheWrite, f.Reasoning} }

func usageOfCounts(t tokens) Usage { return Usage{InputTokens: t.In, OutputTokens: t.Out} }

// noBound is the High of a total that lacks a call.
var noBound = Usage{math.MaxInt64, math.MaxInt64, math.MaxInt64, math.MaxInt64, math.MaxInt64}

// addUsage stops each count at that of noBound.
func addUsage(to *Usage, u Usage) {
	add := func(a *int64, b int64) { *a += min(b, math.MaxInt64-max(*a, 0)) }
	add(&to.InputTokens, u.InputTokens)
	add(&to.OutputTokens, u.OutputTokens)
	add(&to.CacheReadTokens, u.CacheReadTokens)
	add(&to.CacheWriteTokens, u.CacheWriteTokens)
	add(&to.ReasoningTokens, u.ReasoningTokens)
}

func (u Usage) String() string {
	text := strconv.FormatInt(u.InputTokens, 10) + " input and " + strconv.FormatInt(u.OutputTokens, 10) + " output tokens"
	var parts []string
	for i, n := range [...]int64{u.CacheReadTokens, u.CacheWriteTokens, u.ReasoningTokens} {
		if n != 0 {
			parts = append(parts, fmt.Sprint(n, [...]string{" cache read", " cache write", " reasoning"}[i]))
		}
	}
	if parts != nil {
		text += " (" + strings.Join(parts, ", ") + ")"
	}
	return text
}

// Totals sums up one trace or many. Its figures are as if every fault were
// repaired, whatever the actions are.
type Totals struct {
	// Spans counts each span once; RepeatedSpans counts the further copies.
	Spans, GenAISpans, RepeatedSpans int

	// PlainSum adds up every span's usage, in whichever dialect it is written.
	PlainSum Usage
	// Counted is that sum after the guard. If Ambiguous is set it is a best
	// estimate: [Totals.Total] does not hide that.
	Counted Usage
	// Cost is what the spans report, each call once, in whatever currency they use.
	Cost float64
	// Unattributed is the excess on ambiguous spans that nothing beneath explains.
	Unattributed Usage
	// Low counts none of the usage that is in doubt, and High counts all of it.
	// Where a call's counts are on no span there is no High: each of its counts is
	// then [math.MaxInt64].
	Low, High Usage
	Ambiguous bool
	// MissingCalls counts the model calls that succeeded, and whose counts are on no span.
	MissingCalls int
	// BareTotal is counted usage that came as a total only. It is not in Counted,
	// and makes the total ambiguous.
	BareTotal int64

	// ByModel and ByAgent split Counted by model and by nearest agent. The key is
	// empty where there is none.
	ByModel, ByAgent map[string]Usage
	// ToolIDs counts tool spans with an id, by verdict: joined, local, duplicate,
	// orphaned or unverified.
	ToolIDs map[string]int
}

// Add adds other to t.
func (t *Totals) Add(other Totals) {
	t.Spans += other.Spans
	t.GenAISpans += other.GenAISpans
	t.RepeatedSpans += other.RepeatedSpans
	addUsage(&t.PlainSum, other.PlainSum)
	addUsage(&t.Counted, other.Counted)
	addUsage(&t.Unattributed, other.Unattributed)
	addUsage(&t.Low, other.Low)
	addUsage(&t.High, other.High)
	t.Ambiguous = t.Ambiguous || other.Ambiguous
	t.BareTotal += other.BareTotal
	t.MissingCalls += other.MissingCalls
	t.Cost += other.Cost
	for model, usage := range other.ByModel {
		addUnder(&t.ByModel, model, usage)
	}
	for agent, usage := range other.ByAgent {
		addUnder(&t.ByAgent, agent, usage)
	}
	for verdict, count := range other.ToolIDs {
		t.addToolIDs(verdict, count)
	}
}

func addUnder(split *map[string]Usage, key string, u Usage) {
	if *split == nil {
		*split = map[string]Usage{}
	}
	sum := (*split)[key]
	addUsage(&sum, u)
	(*split)[key] = sum
}

func (t *Totals) addToolIDs(verdict string, count int) {
	if t.ToolIDs == nil {
		t.ToolIDs = map[string]int{}
	}
	t.ToolIDs[verdict] += count
}

// AmbiguousError says that the traces do not settle their total.
type AmbiguousError struct{ Low, High Usage }

func (e *AmbiguousError) Error() string {
	if e.High == noBound {
		return fmt.Sprintf("genaiguard: the total is unknown: it is at least %v, and some model call's tokens are on no span", e.Low)
	}
	return fmt.Sprintf("genaiguard: the total is ambiguous: it lies between %v, and %v", e.Low, e.High)
}

// Total returns the total, or an [*AmbiguousError] if there is no single one.
func (t Totals) Total() (Usage, error) {
	if t.Ambiguous {
		return Usage{}, &AmbiguousError{t.Low, t.High}
	}
	return t.Counted, nil
}

// Reconcile returns an error unless the counted input and output are each within
// tolerance of what was billed, as is each other count that the bill gives. A
// tolerance of 0.05, or 5%, is usual. The error wraps an [*AmbiguousError] if the total is ambiguous.
func (t Totals) Reconcile(billed Usage, tolerance float64) error {
	if tolerance < 0 || math.IsNaN(tolerance) ||
		min(billed.InputTokens, billed.OutputTokens, billed.CacheReadTokens, billed.CacheWriteTokens, billed.ReasoningTokens) < 0 {
		return fmt.Errorf("genaiguard: cannot reconcile with %v at a tolerance of %v: none may be negative", billed, tolerance)
	}
	within := func(counted, billed int64) bool {
		return counted == billed || math.Abs(float64(counted-billed))/float64(billed) <= tolerance
	}
	ifGiven := func(counted, billed int64) bool { return billed == 0 || within(counted, billed) }
	if c := t.Counted; within(c.InputTokens, billed.InputTokens) && within(c.OutputTokens, billed.OutputTokens) &&
		ifGiven(c.CacheReadTokens, billed.CacheReadTokens) && ifGiven(c.CacheWriteTokens, billed.CacheWriteTokens) &&
		ifGiven(c.ReasoningTokens, billed.ReasoningTokens) {
		return nil
	}
	mismatch := fmt.Errorf("genaiguard: the traces count %v, but %v were billed (tolerance %.4g%%)", t.Counted, billed, 100*tolerance)
	if _, ambiguity := t.Total(); ambiguity != nil {
		return fmt.Errorf("%w\n%w", mismatch, ambiguity)
	}
	return mismatch
}
