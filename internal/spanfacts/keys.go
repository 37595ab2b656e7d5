package spanfacts

import (
	"strings"

	"go.opentelemetry.io/otel/attribute"
)

// The keys that a backend sums. They are spelled here because semconv has
// no gen_ai keys after v1.41.0.
const (
	UsagePrefix  = "gen_ai.usage."
	InputTokens  = UsagePrefix + "input_tokens"
	OutputTokens = UsagePrefix + "output_tokens"
	TotalTokens  = UsagePrefix + "total_tokens"
)

// Keys that the guard writes. Users store them, so they never change.
const (
	Violations         = "genaiguard.violations"
	UnattributedInput  = "genaiguard.unattributed.input_tokens"
	UnattributedOutput = "genaiguard.unattributed.output_tokens"
	CreditedInput      = "genaiguard.credited.input_tokens"
	CreditedOutput     = "genaiguard.credited.output_tokens"
	DuplicateOf        = "genaiguard.duplicate_of"
	OwnUsage           = "genaiguard.usage.own"
	OriginalToolID     = "genaiguard.tool_call.original_id"
	IssuedToolIDs      = "genaiguard.tool_call.issued_ids"
	IssuedToolNames    = "genaiguard.tool_call.issued_names"
	TraceAccounting    = "genaiguard.trace.accounting"
	TraceInput         = "genaiguard.trace.input_tokens"
	TraceOutput        = "genaiguard.trace.output_tokens"
)

const (
	outputMessages = "gen_ai.output.messages"
	choiceEvent    = "gen_ai.choice"
	detailsEvent   = "gen_ai.client.inference.operation.details"
)

// meaning is what an attribute key says.
type meaning uint8

const (
	unread meaning = iota

	// These are read on every span that has them.
	inputCount
	outputCount
	totalCount
	cost
	guardMark

	aggregateMark
	usageDetail // moves with the counts, and is never added to them
	operation
	inferenceKind
	vercelOperation
	requestModel
	responseModel
	responseID
	agentName
	toolName
	toolOrigin
	errorType

	// The rest bear on a model call's tool requests.
	toolID // OpenLIT lists them there
	messagesReply
	vercelReply
	vertexReply
	flatReply
	recordedIDs
	recordedNames
	finishReason
)

// mayBeRead turns most keys away by their first letter, without a call. It runs
// on every attribute of every span.
func mayBeRead(key attribute.Key) bool { return key != "" && firstLetters[key[0]] }

// firstLetters has the first letter of every key in classify.
var firstLetters = [256]bool{'a': true, 'e': true, 'g': true, 'l': true, 'm': true, 'o': true}

// classify is the table of keys, by namespace. Where several give the same fact,
// the lowest rank wins.
//
// Short names in a switch are compared without a call, which is several times
// faster than a map of whole keys.
func classify(key string) (m meaning, rank uint8) {
	if !strings.HasPrefix(key, "gen_ai.") {
		return classifyForeign(key)
	}
	name := key[len("gen_ai."):]
	switch name {
	case "operation.name":
		return operation, 0
	case "request.model":
		return requestModel, 0
	case "response.model":
		return responseModel, 0
	case "response.id":
		return responseID, 0
	case "response.finish_reasons":
		return finishReason, 0
	case "agent.name":
		return agentName, 0
	case "tool.name":
		return toolName, 0
	case "tool.call.id":
		return toolID, 0
	case "output.messages":
		return messagesReply, 0
	}
	switch {
	case strings.HasPrefix(name, "usage."):
		return classifyUsage(name[len("usage."):])
	case strings.HasPrefix(name, "cost."):
		return cost, 0
	case strings.HasPrefix(name, "completion."):
		return flatReply, 0
	}
	return unread, 0
}

// classifyUsage takes what follows "gen_ai.usage.".
func classifyUsage(name string) (m meaning, rank uint8) {
	switch name {
	case "input_tokens":
		return inputCount, 0
	case "output_tokens":
		return outputCount, 0
	case "total_tokens":
		return totalCount, 0
	case "prompt_tokens":
		return inputCount, 1
	case "completion_tokens":
		return outputCount, 1
	case "is_aggregate":
		return aggregateMark, 0
	}
	if strings.HasPrefix(name, "cost") || strings.HasSuffix(name, "_cost") {
		return cost, 0
	}
	return usageDetail, 0
}

func classifyForeign(key string) (m meaning, rank uint8) {
	switch {
	case strings.HasPrefix(key, "ai."):
		return classifyVercel(key[len("ai."):])
	case strings.HasPrefix(key, "llm."):
		return classifyLLM(key[len("llm."):])
	}
	switch key {
	case "langfuse.observation.usage_details", "langsmith.usage_metadata", "mlflow.chat.tokenUsage":
		return usageDetail, 0
	case "operation.cost":
		return cost, 0
	case "openinference.span.kind":
		return inferenceKind, 0
	case "error.type":
		return errorType, 0
	case "gcp.vertex.agent.llm_response":
		return vertexReply, 0
	case "genaiguard.tool_call.origin":
		return toolOrigin, 0
	case IssuedToolIDs:
		return recordedIDs, 0
	case IssuedToolNames:
		return recordedNames, 0
	}
	if IsGuardKey(key) {
		return guardMark, 0
	}
	return unread, 0
}

// classifyVercel takes what follows "ai.".
func classifyVercel(name string) (m meaning, rank uint8) {
	if strings.HasPrefix(name, "usage.") {
		switch name[len("usage."):] {
		case "inputTokens":
			return inputCount, 4
		case "outputTokens":
			return outputCount, 4
		case "totalTokens":
			return totalCount, 3
		case "promptTokens":
			return inputCount, 5
		case "completionTokens":
			return outputCount, 5
		case "tokens":
			return inputCount, 6
		}
		return usageDetail, 0
	}
	switch name {
	case "operationId":
		return vercelOperation, 0
	case "toolCall.id":
		return toolID, 1
	case "toolCall.name":
		return toolName, 1
	case "response.toolCalls":
		return vercelReply, 0
	}
	return unread, 0
}

// classifyLLM takes what follows "llm.", as in OpenInference and OpenLLMetry.
func classifyLLM(name string) (m meaning, rank uint8) {
	switch name {
	case "token_count.prompt":
		return inputCount, 2
	case "token_count.completion":
		return outputCount, 2
	case "token_count.total":
		return totalCount, 1
	case "usage.prompt_tokens":
		return inputCount, 3
	case "usage.completion_tokens":
		return outputCount, 3
	case "usage.total_tokens":
		return totalCount, 2
	case "model_name":
		return requestModel, 1
	}
	switch {
	case strings.HasPrefix(name, "token_count."), strings.HasPrefix(name, "usage."):
		return usageDetail, 0
	case strings.HasPrefix(name, "cost."):
		return cost, 0
	case strings.HasPrefix(name, "output_messages."):
		return flatReply, 0
	}
	return unread, 0
}

// IsGuardKey reports whether key is in the guard's own namespace.
func IsGuardKey(key string) bool { return strings.HasPrefix(key, "genaiguard.") }

// Reads reports whether the guard reads or moves the attribute with this key.
func Reads(key string) bool {
	if mayBeRead(attribute.Key(key)) {
		if m, _ := classify(key); m != unread {
			return true
		}
	}
	return isTruncationMark(key)
}

func isTruncationMark(key string) bool { return strings.HasSuffix(key, ".truncated") }

// ReadsEvent reports whether the guard reads span events with this name.
func ReadsEvent(name string) bool { return name == choiceEvent || name == detailsEvent }

// Group is a set of attributes that an edit moves together.
type Group uint8

// The groups.
const (
	Other       Group = iota
	Count             // an input, output or total count, in any dialect
	UsageDetail       // the rest of the usage family
	Cost
	ToolID
)

// GroupOf returns the group that key belongs to.
func GroupOf(key string) Group {
	switch m, _ := classify(key); m {
	case inputCount, outputCount, totalCount:
		return Count
	case aggregateMark, usageDetail:
		return UsageDetail
	case cost:
		return Cost
	case toolID:
		return ToolID
	default:
		return Other
	}
}
