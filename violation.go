package genaiguard

import (
	"fmt"

	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard/internal/spanfacts"
)

// Violation is one rule that one span broke. It holds names, ids and counts, and
// never message content.
type Violation struct {
	Rule     Rule
	Action   Action
	TraceID  trace.TraceID
	SpanID   trace.SpanID
	SpanName string
	// Scope is the name of the instrumentation scope that made the span.
	Scope string

	// Reported is the span's usage, Beneath what other spans count of it, and
	// Kept what a repair leaves on it.
	Reported, Beneath, Kept Usage
	// ToolCallID is the id at fault.
	ToolCallID string

	// Detail says what is wrong, and Cure what to change.
	Detail, Cure string
}

var _ error = Violation{}

// Error returns the whole diagnosis.
func (v Violation) Error() string {
	return fmt.Sprintf("genaiguard: %v: span %s (%v in trace %v, scope %s) %s. %s",
		v.Rule, quote(v.SpanName), v.SpanID, v.TraceID, quote(v.Scope), v.Detail, v.Cure)
}

// cause is why a collision rule was broken.
type cause uint8

const (
	noCause cause = iota

	causeRepeat
	causeCovered
	causeDeclared
	causeLeafOnly
	causeRootOnly
	causeCredit

	causeNoOwnCalls
	causeExcessKept
	causeExcessDropped
	causeHiddenGap
	causeLateCalls
	causeEarly
	causeForgotten
	causeIncomplete
	causeLostAncestry
	causeTooLate
	causeAncestorLeft
)

func (r *record) violation(rule Rule, c *config, traceID trace.TraceID) Violation {
	v := Violation{
		Rule: rule, Action: c.action(rule),
		TraceID: traceID, SpanID: spanID(r.id), SpanName: r.name, Scope: r.scope,
	}
	if toolIDRules.has(rule) {
		v.ToolCallID = r.ID
		v.Detail, v.Cure = r.explainID()
		v.Detail = fmt.Sprintf("has the tool-call id %s, %s", quote(r.ID), v.Detail)
		return v
	}
	v.Reported, v.Beneath, v.Kept = usageOf(r.Usage), usageOf(r.beneath), usageOf(r.keep)
	v.Detail, v.Cure = r.explainUsage(rule, c)
	return v
}

func (r *record) explainUsage(rule Rule, c *config) (detail, cure string) {
	reports := "reports " + describe(r.Usage)
	moveIt := "Record usage only on the span of the model call, or put this span's copy under " + c.prefix + "*."
	switch rule {
	case UsageDoubleCounted:
		detail, cure = r.explainDoubleCount(moveIt)
		return reports + detail, cure
	case UsageAmbiguous:
		detail, cure = r.explainDoubt()
		if r.Usage.IsZero() {
			return "arrived late" + detail, cure
		}
		return reports + detail, cure
	case UsageDuplicateCall:
		return fmt.Sprintf("%s for the same call as span %v, which keeps them", reports, r.witness),
			"Two instrumentations trace this call: turn one off, or nest one inside the other."
	case UsageInvalid:
		return fmt.Sprintf("has %s in %s, which is not counted", r.Rare.InvalidValue, r.Rare.InvalidKey),
			fmt.Sprintf("Write a whole number from 0 to %d, or leave the attribute out.", int64(spanfacts.MaxCount))
	case UsageMissing:
		return "has model calls beneath it that succeeded, yet no span in the trace reports usage",
			"Record gen_ai.usage.input_tokens and output_tokens on each call; a stream often has to be asked to include usage."
	default:
		return reports + " although it is no model call", moveIt
	}
}

func (r *record) explainDoubleCount(moveIt string) (detail, cure string) {
	switch r.cause {
	case causeDeclared:
		return " that are marked as a copy of usage reported elsewhere", moveIt
	case causeRootOnly:
		return fmt.Sprintf(", and span %v above it keeps %s", r.witness, describe(r.beneath)),
			"RootOnly allows usage only on the top-most span: remove it here, or choose another accounting."
	case causeCredit:
		return fmt.Sprintf(", and span %v above it has already left with %s of them", r.witness, describe(r.beneath)),
			"Remove the usage from the span above, or end that span after this one."
	case causeRepeat:
		return " that are already reported beneath it, as on span " + r.witness.String(), moveIt
	default:
		return r.againstBeneath(), moveIt
	}
}

func (r *record) explainDoubt() (detail, cure string) {
	const traceEveryCall = "Give each model call a span with its own usage, and remove the usage from this one."
	const waitLonger = "Wait longer before judging a trace, or remove the usage from the span above."
	unexplained := fmt.Sprintf("%s; nothing explains %s, which", r.againstBeneath(), describe(r.excess))
	switch r.doubt {
	case causeNoOwnCalls:
		return r.againstBeneath() + " for delegated work; its own calls have no spans, so it keeps its tokens", traceEveryCall
	case causeExcessKept:
		return unexplained + " are counted as an unreported call", traceEveryCall
	case causeExcessDropped:
		return unexplained + " are not counted", traceEveryCall
	case causeHiddenGap:
		return r.againstBeneath() + "; it may include a call that reports nothing, which is then not counted", traceEveryCall
	case causeLateCalls:
		return r.againstBeneath() + ", partly for calls that began after it had ended", traceEveryCall
	case causeEarly:
		return " and had to leave before the spans beneath it were all known",
			"End the spans beneath it first, flush after they have ended, or raise the limit on holding."
	case causeForgotten:
		return ", but the guard has forgotten its trace or never saw it begin",
			"End the spans that leak, or raise the limit on tracked spans."
	case causeIncomplete:
		return ", and spans beneath it may have gone elsewhere, as after a restart", "Check the whole trace once it is stored."
	case causeAncestorLeft:
		return ", and a span above it has already left with a count that the spans beneath it do not bear out", waitLonger
	case causeLostAncestry:
		return ", and other usage whose ancestors are missing may belong beneath it",
			"Sample and export whole traces."
	default:
		return ", and spans that count the same tokens have already left", waitLonger
	}
}

func (r *record) againstBeneath() string {
	return fmt.Sprintf(", while the spans beneath it, such as %v, report %s", r.witness, describe(r.beneath))
}

func (r *record) explainID() (detail, cure string) {
	const useModelsID = "Pass the model's id to the tool, or leave gen_ai.tool.call.id unset if the model gave none."
	switch {
	case r.toolID == idDuplicate:
		return "as does a span of the same tool beneath it, so a join finds two executions",
			"Two instrumentations trace this tool call: set the id on only one."
	case r.toolID == idOrphaned:
		return "which no model call in this trace asked for",
			"If the call was asked for in another trace, link to that trace and ignore this rule; otherwise use the model's id."
	case r.toolID == idUnverified:
		return "which cannot be checked, because the trace does not show all that the model asked for",
			"Call genaiguard.RecordToolCalls on the model span, or turn on content capture."
	case isKnownMint(r):
		return "which the application or its framework made up", useModelsID
	case r.askedAs == "":
		return fmt.Sprintf("but the model asked for %s without an id", quote(r.Subject)), useModelsID
	default:
		return fmt.Sprintf("but the model asked for %s as %s", quote(r.Subject), quote(r.askedAs)), useModelsID
	}
}

func (s spanRef) String() string { return quote(s.name) + " (" + spanID(s.id).String() + ")" }

func describe(t tokens) string {
	switch {
	case t.Bare == 0:
		return usageOf(t).String()
	case t.In == 0 && t.Out == 0:
		return fmt.Sprintf("%d tokens in total", t.Bare)
	default:
		return fmt.Sprintf("%v and a bare total of %d", usageOf(t), t.Bare)
	}
}

// quote keeps text from a span short, and harmless in a log or a terminal.
func quote(text string) string { return fmt.Sprintf("%.128q", text) }
