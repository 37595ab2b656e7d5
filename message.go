package genaiguard

// This file words a verdict as a Violation.

import (
	"fmt"
	"os"
	"strconv"

	"go.opentelemetry.io/otel/trace"
)

func (o *outcome) violation(rule Rule, c *config, traceID trace.TraceID) Violation {
	v := Violation{Rule: rule, Action: c.action(rule), TraceID: traceID, SpanID: spanID(o.id), SpanName: detached(o.name), Scope: detached(o.scope.Name)}
	if toolIDRules.has(rule) {
		v.ToolCallID = detached(o.ID)
	} else {
		v.Reported, v.Beneath, v.Kept = usageOf(&o.Written), usageOfCounts(o.counted), usageOf(&o.keep)
	}
	fill := func(variable string) string { return o.textOf(variable, c.prefix) }
	v.Detail, v.Cure = os.Expand(o.reasons[rule].detail, fill), detached(os.Expand(o.reasons[rule].cure, fill))
	return v
}

// textOf returns the value of a variable in a reason's text.
func (o *outcome) textOf(variable, prefix string) string {
	switch variable {
	case "usage":
		return describe(o.whole.Tokens)
	case "written":
		return describe(o.Written.Tokens)
	case "counted":
		return describe(o.counted)
	case "excess":
		return describe(o.excess)
	case "total":
		return strconv.FormatInt(o.Total, 10)
	case "invalid":
		return o.Invalid.Value + " in " + o.Invalid.Key
	case "witness":
		return describeSpan(o.witness)
	case "missing":
		return describeSpan(*o.missingCall)
	case "id":
		return quote(o.ID)
	case "tool":
		return quote(o.Subject)
	case "asked":
		return quote(o.askedAs)
	case "prefix":
		return prefix
	}
	return "$" + variable
}

// describeSpan has no name for a span of another trace.
func describeSpan(s spanRef) string {
	if s.name == "" {
		return spanID(s.id).String()
	}
	return quote(s.name) + " (" + spanID(s.id).String() + ")"
}

func describe(t tokens) string {
	counts := usageOfCounts(t)
	switch {
	case t.Bare == 0:
		return counts.String()
	case t.In == 0 && t.Out == 0:
		return fmt.Sprintf("%d tokens in total", t.Bare)
	default:
		return fmt.Sprintf("%v and a bare total of %d", counts, t.Bare)
	}
}
