package genaiguard

import (
	"cmp"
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
		e.markTokens(UnattributedInputTokensKey, UnattributedOutputTokensKey, o.excess)
	}

	strips := c.rulesBy[Strip]
	repairs, to := o.broken&strips, o.keep
	if repairs&collisionRules == 0 {
		to = to.Max(o.whole)
	}
	if !strips.has(o.gainedBy) {
		to = to.Min(o.whole)
	} else if o.Model == "" && !to.Tokens.IsZero() {
		e.model = o.model()
	}
	if e.repairsCounts = to.Tokens != o.whole.Tokens; e.repairsCounts {
		e.markTokens(CreditedInputTokensKey, CreditedOutputTokensKey, o.credited)
		if o.duplicateOf != 0 {
			e.mark(DuplicateOfKey.String(spanID(o.duplicateOf).String()))
		}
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
		e.mark(subtotalForMLflow(to.Tokens.Plus(o.counted), o.Written.Details))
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
