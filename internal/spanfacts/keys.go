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
	operationName  = "gen_ai.operation.name"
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

// classify is the table of keys. Where several give the same fact, the lowest
// rank wins. A switch is several times faster than a map.
func classify(key string) (m meaning, rank uint8) {
	switch key {
	case InputTokens:
		return inputCount, 0
	case "gen_ai.usage.prompt_tokens":
		return inputCount, 1
	case "llm.token_count.prompt":
		return inputCount, 2
	case "llm.usage.prompt_tokens":
		return inputCount, 3
	case "ai.usage.inputTokens":
		return inputCount, 4
	case "ai.usage.promptTokens":
		return inputCount, 5
	case "ai.usage.tokens":
		return inputCount, 6

	case OutputTokens:
		return outputCount, 0
	case "gen_ai.usage.completion_tokens":
		return outputCount, 1
	case "llm.token_count.completion":
		return outputCount, 2
	case "llm.usage.completion_tokens":
		return outputCount, 3
	case "ai.usage.outputTokens":
		return outputCount, 4
	case "ai.usage.completionTokens":
		return outputCount, 5

	case TotalTokens:
		return totalCount, 0
	case "llm.token_count.total":
		return totalCount, 1
	case "llm.usage.total_tokens":
		return totalCount, 2
	case "ai.usage.totalTokens":
		return totalCount, 3

	case "gen_ai.usage.is_aggregate":
		return aggregateMark, 0
	case "langfuse.observation.usage_details", "langsmith.usage_metadata", "mlflow.chat.tokenUsage":
		return usageDetail, 0
	case "operation.cost":
		return cost, 0

	case operationName:
		return operation, 0
	case "openinference.span.kind":
		return inferenceKind, 0
	case "ai.operationId":
		return vercelOperation, 0
	case "gen_ai.request.model", "llm.model_name":
		return requestModel, rankIfForeign(key)
	case "gen_ai.response.model":
		return responseModel, 0
	case "gen_ai.response.id":
		return responseID, 0
	case "gen_ai.agent.name":
		return agentName, 0
	case "gen_ai.tool.call.id", "ai.toolCall.id":
		return toolID, rankIfForeign(key)
	case "gen_ai.tool.name", "ai.toolCall.name":
		return toolName, rankIfForeign(key)
	case "genaiguard.tool_call.origin":
		return toolOrigin, 0
	case "error.type":
		return errorType, 0

	case outputMessages:
		return messagesReply, 0
	case "ai.response.toolCalls":
		return vercelReply, 0
	case "gcp.vertex.agent.llm_response":
		return vertexReply, 0
	case IssuedToolIDs:
		return recordedIDs, 0
	case IssuedToolNames:
		return recordedNames, 0
	case "gen_ai.response.finish_reasons":
		return finishReason, 0
	}
	return classifyByAffix(key), 0
}

func classifyByAffix(key string) meaning {
	if rest, ok := strings.CutPrefix(key, "gen_ai."); ok {
		switch {
		case strings.HasPrefix(rest, "usage.cost"), strings.HasPrefix(rest, "cost."):
			return cost
		case strings.HasPrefix(rest, "usage."):
			if strings.HasSuffix(rest, "_cost") {
				return cost
			}
			return usageDetail
		case strings.HasPrefix(rest, "completion."):
			return flatReply
		}
		return unread
	}
	switch {
	case strings.HasPrefix(key, "llm.token_count."), strings.HasPrefix(key, "llm.usage."), strings.HasPrefix(key, "ai.usage."):
		return usageDetail
	case strings.HasPrefix(key, "llm.cost."):
		return cost
	case strings.HasPrefix(key, "llm.output_messages."):
		return flatReply
	case strings.HasPrefix(key, "genaiguard."):
		return guardMark
	}
	return unread
}

func rankIfForeign(key string) uint8 {
	if strings.HasPrefix(key, "gen_ai.") {
		return 0
	}
	return 1
}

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
