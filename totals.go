package genaiguard

import (
	"fmt"
	"math"
	"strconv"
)

// Usage is a number of input and output tokens.
type Usage struct {
	InputTokens  int64 `json:"input_tokens"`
	OutputTokens int64 `json:"output_tokens"`
}

func usageOf(t tokens) Usage { return Usage{t.In, t.Out} }

func (u Usage) plus(v Usage) Usage {
	return Usage{u.InputTokens + v.InputTokens, u.OutputTokens + v.OutputTokens}
}

func (u Usage) String() string {
	return strconv.FormatInt(u.InputTokens, 10) + " input and " + strconv.FormatInt(u.OutputTokens, 10) + " output tokens"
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
	// Unattributed is the excess on ambiguous spans that nothing beneath explains.
	Unattributed Usage
	// Low counts none of the usage that is in doubt, and High counts all of it.
	Low, High Usage
	Ambiguous bool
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
	t.PlainSum = t.PlainSum.plus(other.PlainSum)
	t.Counted = t.Counted.plus(other.Counted)
	t.Unattributed = t.Unattributed.plus(other.Unattributed)
	t.Low, t.High = t.Low.plus(other.Low), t.High.plus(other.High)
	t.Ambiguous = t.Ambiguous || other.Ambiguous
	t.BareTotal += other.BareTotal
	for model, usage := range other.ByModel {
		t.ByModel = added(t.ByModel, model, usage, Usage.plus)
	}
	for agent, usage := range other.ByAgent {
		t.ByAgent = added(t.ByAgent, agent, usage, Usage.plus)
	}
	for verdict, count := range other.ToolIDs {
		t.ToolIDs = added(t.ToolIDs, verdict, count, addInts)
	}
}

func added[V int | Usage](m map[string]V, key string, value V, plus func(V, V) V) map[string]V {
	if m == nil {
		m = map[string]V{}
	}
	m[key] = plus(m[key], value)
	return m
}

func addInts(a, b int) int { return a + b }

// AmbiguousError says that the traces do not settle their total.
type AmbiguousError struct{ Low, High Usage }

func (e *AmbiguousError) Error() string {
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
// tolerance of what was billed. A tolerance of 0.05, or 5%, is usual. The error
// wraps an [*AmbiguousError] if the total is ambiguous.
func (t Totals) Reconcile(billed Usage, tolerance float64) error {
	if tolerance < 0 || math.IsNaN(tolerance) || billed.InputTokens < 0 || billed.OutputTokens < 0 {
		return fmt.Errorf("genaiguard: cannot reconcile with %v at a tolerance of %v: none may be negative", billed, tolerance)
	}
	within := func(counted, billed int64) bool {
		return counted == billed || math.Abs(float64(counted-billed))/float64(billed) <= tolerance
	}
	if within(t.Counted.InputTokens, billed.InputTokens) && within(t.Counted.OutputTokens, billed.OutputTokens) {
		return nil
	}
	mismatch := fmt.Errorf("genaiguard: the traces count %v, but %v were billed (tolerance %.4g%%)", t.Counted, billed, 100*tolerance)
	if _, ambiguity := t.Total(); ambiguity != nil {
		return fmt.Errorf("%w\n%w", mismatch, ambiguity)
	}
	return mismatch
}
