package genaiguard

// This file holds the rules for tool-call ids, once, for every interface, and the
// function that gives them evidence without content capture.

import (
	"context"
	"strings"

	"go.opentelemetry.io/otel/trace"
)

// ToolCall is a tool call that a model asked for. ID is empty if the model gave none.
type ToolCall struct{ ID, Name string }

// RecordToolCalls writes the tool calls that a model issued on the model-call
// span in ctx. It lets the guard verify tool spans without content capture.
//
// Call it once for each reply, with all of the reply's calls. With none it
// records that the model asked for no tool.
func RecordToolCalls(ctx context.Context, calls ...ToolCall) {
	span := trace.SpanFromContext(ctx)
	if !span.IsRecording() {
		return
	}
	both := make([]string, 2*len(calls))
	ids, names := both[:len(calls)], both[len(calls):]
	for i, call := range calls {
		ids[i], names[i] = call.ID, call.Name
	}
	span.SetAttributes(
		IssuedToolCallIDsKey.StringSlice(ids),
		IssuedToolNamesKey.StringSlice(names),
	)
}

const useModelsID = "Pass the model's id to the tool, or leave gen_ai.tool.call.id unset if the model gave none."

var (
	madeUpID     = &reason{ToolCallIDLocal, "has the tool-call id $id, which the application or its framework made up", useModelsID}
	askedAsOther = &reason{ToolCallIDLocal, "has the tool-call id $id, but the model asked for $tool as $asked", useModelsID}
	askedWithout = &reason{ToolCallIDLocal, "has the tool-call id $id, but the model asked for $tool without an id", useModelsID}
	repeatedID   = &reason{ToolCallIDDuplicate,
		"has the tool-call id $id, as does another span for the same execution, so a join finds two",
		"Two instrumentations trace this tool call: set the id on only one."}
	neverAsked = &reason{ToolCallIDOrphaned, "has the tool-call id $id, which no model call in this trace asked for",
		"If the call was asked for in another trace, link to that trace and ignore this rule; otherwise use the model's id."}
	cannotVerify = &reason{ToolCallIDUnverified,
		"has the tool-call id $id, which cannot be checked, because the trace does not show all that the model asked for",
		"Call genaiguard.RecordToolCalls on the model span, or turn on content capture."}
)

// judgeID returns what is wrong with a tool span's id, or nil if it joins.
func judgeID(tool *reported, e *toolEvidence) *reason {
	switch {
	case isPlaceholderID(tool):
		return madeUpID
	case e.repeated:
		return repeatedID
	case e.issued:
		return nil
	case isKnownToBeMadeUp(tool):
		return madeUpID
	case e.incomplete:
		return cannotVerify
	case !e.anyCallBefore && !e.callsMayBeUnseen:
		return neverAsked
	case !e.hasEarlierCall, e.unlisted, e.beneathEmptyReply:
		return cannotVerify
	case e.asked && e.askedAs == "":
		return askedWithout
	case e.asked:
		return askedAsOther
	case e.callsMayFollow:
		return cannotVerify
	default:
		return neverAsked
	}
}

// isPlaceholderID reports whether the id names no one execution, even if a reply has it.
func isPlaceholderID(tool *reported) bool {
	return tool.ID == tool.Subject || tool.Subject == "(merged tools)"
}

// isKnownToBeMadeUp reports whether the id is one that a framework is known to make
// up. Beyond these, an id's look proves nothing.
func isKnownToBeMadeUp(tool *reported) bool {
	return tool.LocalToolID || tool.ID == "unknown" || tool.ID == "<not specified>" ||
		strings.HasPrefix(tool.ID, "adk-") || strings.HasPrefix(tool.ID, "pyd_ai_")
}

// isSameExecution reports whether two tool spans with one id trace one run of a
// tool. Nested says that one is above the other, with no agent or model span between.
func isSameExecution(a, b *reported, nested bool) bool {
	sideBySide := a.scope.Name != b.scope.Name && overlap(a.start, a.end, b.start, b.end)
	return a.Subject == b.Subject && (nested || sideBySide)
}

func idVerdictOf(why *reason) idVerdict {
	if why == nil {
		return idJoined
	}
	return idLocal + idVerdict(why.rule-ToolCallIDLocal)
}
