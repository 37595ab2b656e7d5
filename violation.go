package genaiguard

import (
	"fmt"

	"go.opentelemetry.io/otel/trace"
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

// quote keeps text from a span short, and harmless in a log or a terminal.
func quote(text string) string { return fmt.Sprintf("%.128q", text) }
