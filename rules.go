package genaiguard

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"
)

// Rule is one kind of fault. Its String is the name that the guard writes in
// the genaiguard.violations attribute.
type Rule uint8

const (
	// UsageDoubleCounted is a span that repeats usage counted on another span
	// above or beneath it.
	UsageDoubleCounted Rule = iota
	// UsageDuplicateCall is the second of two spans, neither above the other,
	// that report one call.
	UsageDuplicateCall
	// UsageAmbiguous is usage that the trace cannot prove to be either new or
	// repeated.
	UsageAmbiguous
	// UsageInvalid is a count that is negative, too large or no whole number.
	UsageInvalid
	// UsageMissing is a model call that succeeded while no span has its tokens. It
	// is flagged on the call's root or, if that has left, on the call.
	UsageMissing
	// UsageOnStructuralSpan is usage on a span that is no model or embedding call.
	UsageOnStructuralSpan
	// ToolCallIDLocal is a tool-call id that the application made up.
	ToolCallIDLocal
	// ToolCallIDDuplicate is a tool span whose id and name repeat those of another
	// span for the same execution.
	ToolCallIDDuplicate
	// ToolCallIDOrphaned is an id that no model call in the trace asked for. It
	// may be real, and join across traces.
	ToolCallIDOrphaned
	// ToolCallIDUnverified is an id that cannot be checked, most often because
	// the model's reply was not recorded.
	ToolCallIDUnverified
	// UsageUnderstated is an input count that leaves out the cached tokens, or an
	// output count that leaves out the reasoning.
	UsageUnderstated

	ruleCount
)

// Action is what the guard does with a span that breaks a [Rule].
type Action uint8

const (
	// Ignore passes the span on and reports nothing.
	Ignore Action = iota
	// Flag names the rule on the span and repairs nothing.
	Flag
	// Strip moves the faulty values to other keys, and flags the span.
	Strip
	// Reject withholds the span. The next ForceFlush or Shutdown returns the
	// violation.
	Reject

	actionCount
)

// Mode is a set of default actions.
type Mode uint8

const (
	// Lenient repairs what it can and never withholds a span. It is for production.
	Lenient Mode = iota
	// Strict rejects every span that Lenient would repair or flag. It is for tests.
	Strict
	// Observe flags those spans, and leaves the application's attributes as
	// they are.
	Observe
)

// Accounting decides which span keeps tokens that are reported more than once.
type Accounting uint8

const (
	// ByEvidence removes from a span what the spans beneath it explain, and
	// keeps the rest where the trace shows that a call went unreported.
	ByEvidence Accounting = iota
	// LeafOnly strips every span that has usage beneath it, whatever the numbers.
	LeafOnly
	// Remainder always leaves a span what its own calls do not explain.
	Remainder
	// RootOnly keeps the top-most usage and strips the spans beneath it.
	RootOnly
)

var (
	ruleNames = []string{
		"usage_double_counted", "usage_duplicate_call", "usage_ambiguous", "usage_invalid", "usage_missing",
		"usage_on_structural_span",
		"tool_call_id_local", "tool_call_id_duplicate", "tool_call_id_orphaned", "tool_call_id_unverified",
		"usage_understated",
	}
	actionNames     = []string{"ignore", "flag", "strip", "reject"}
	modeNames       = []string{"lenient", "strict", "observe"}
	accountingNames = []string{"by_evidence", "leaf_only", "remainder", "root_only"}
)

// Rules returns every rule.
func Rules() []Rule { return slices.Collect(ruleSet(1<<ruleCount - 1).all) }

func (m Mode) action(rule Rule) Action {
	switch {
	case rule == UsageOnStructuralSpan, rule == ToolCallIDUnverified:
		return Ignore
	case m == Strict:
		return Reject
	case m == Observe, rule == UsageMissing, rule == ToolCallIDOrphaned:
		return Flag
	default:
		return Strip
	}
}

func (r Rule) String() string       { return nameOf(r, ruleNames) }
func (a Action) String() string     { return nameOf(a, actionNames) }
func (m Mode) String() string       { return nameOf(m, modeNames) }
func (a Accounting) String() string { return nameOf(a, accountingNames) }

// MarshalText returns the rule's name.
func (r Rule) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// MarshalText returns the action's name.
func (a Action) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// MarshalText returns the mode's name.
func (m Mode) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// MarshalText returns the accounting's name.
func (a Accounting) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText reads a name such as usage_double_counted.
func (r *Rule) UnmarshalText(text []byte) error { return parseName(r, text, "rule", ruleNames) }

// UnmarshalText reads ignore, flag, strip or reject.
func (a *Action) UnmarshalText(text []byte) error { return parseName(a, text, "action", actionNames) }

// UnmarshalText reads lenient, strict or observe.
func (m *Mode) UnmarshalText(text []byte) error { return parseName(m, text, "mode", modeNames) }

// UnmarshalText reads by_evidence, leaf_only, remainder or root_only.
func (a *Accounting) UnmarshalText(text []byte) error {
	return parseName(a, text, "accounting", accountingNames)
}

func nameOf[T ~uint8](value T, names []string) string {
	if int(value) < len(names) {
		return names[value]
	}
	return fmt.Sprintf("unknown(%d)", uint8(value))
}

func parseName[T ~uint8](into *T, text []byte, kind string, names []string) error {
	i := slices.Index(names, strings.ReplaceAll(strings.ToLower(string(text)), "-", "_"))
	if i < 0 {
		return fmt.Errorf("unknown %s %q: use one of %s", kind, text, strings.Join(names, ", "))
	}
	*into = T(i)
	return nil
}

type ruleSet uint16

const (
	// collisionRules are those whose repair moves a span's usage.
	collisionRules ruleSet = 1<<UsageDoubleCounted | 1<<UsageDuplicateCall | 1<<UsageAmbiguous | 1<<UsageOnStructuralSpan
	toolIDRules    ruleSet = 1<<ToolCallIDLocal | 1<<ToolCallIDDuplicate | 1<<ToolCallIDOrphaned | 1<<ToolCallIDUnverified
)

func (s ruleSet) has(rule Rule) bool { return s&(1<<rule) != 0 }

func (s *ruleSet) add(rule Rule) { *s |= 1 << rule }

func (s ruleSet) all(yield func(Rule) bool) {
	for s != 0 && yield(Rule(bits.TrailingZeros16(uint16(s)))) {
		s &= s - 1
	}
}

func rulesNamed(names []string) (s ruleSet) {
	for _, name := range names {
		if i := slices.Index(ruleNames, name); i >= 0 {
			s.add(Rule(i))
		}
	}
	return s
}
