package spanfacts

// The keys that a backend sums. They are spelled here because semconv has
// no gen_ai keys after v1.41.0.
const (
	UsagePrefix      = "gen_ai.usage."
	InputTokens      = UsagePrefix + "input_tokens"
	OutputTokens     = UsagePrefix + "output_tokens"
	TotalTokens      = UsagePrefix + "total_tokens"
	CacheReadTokens  = UsagePrefix + "cache_read.input_tokens"
	CacheWriteTokens = UsagePrefix + "cache_creation.input_tokens"
	ReasoningTokens  = UsagePrefix + "reasoning.output_tokens"
	UsageCost        = UsagePrefix + "cost"
)

// Keys that the guard writes. Users store them, so they never change.
const (
	Violations         = "genaiguard.violations"
	UnattributedInput  = "genaiguard.unattributed.input_tokens"
	UnattributedOutput = "genaiguard.unattributed.output_tokens"
	CreditedInput      = "genaiguard.credited.input_tokens"
	CreditedOutput     = "genaiguard.credited.output_tokens"
	OriginalInput      = "genaiguard.original.input_tokens"
	OriginalOutput     = "genaiguard.original.output_tokens"
	DuplicateOf        = "genaiguard.duplicate_of"
	OwnUsage           = "genaiguard.usage.own"
	OriginalToolID     = "genaiguard.tool_call.original_id"
	IssuedToolIDs      = "genaiguard.tool_call.issued_ids"
	IssuedToolNames    = "genaiguard.tool_call.issued_names"
	TraceAccounting    = "genaiguard.trace.accounting"
	TraceInput         = "genaiguard.trace.input_tokens"
	TraceOutput        = "genaiguard.trace.output_tokens"
	MLflowUsage        = "mlflow.chat.tokenUsage"
)

// Meaning is what an attribute says.
type Meaning uint8

// The meanings. Those up to Cost are the figures.
const (
	Unread Meaning = iota
	Input
	Output
	Total
	CacheRead
	CacheWrite
	Reasoning
	Cost

	requestModel
	responseModel
	provider
	responseID
	agentName
	toolName
	toolOrigin
	errorType
	aggregateMark
	ToolID // on a model call, OpenLIT lists its requests there

	roleWord
	costPart      // added up where there is no total
	CostDetail    // moves with the cost
	UsageDetail   // moves with the counts, and is never added to them
	UsageDocument // JSON that holds counts
	GuardMark

	// The rest bear on a model call's tool requests.
	messagesReply
	callListReply
	vertexReply
	flatReply
	recordedIDs
	recordedNames
	finishReason
)

func (m Meaning) isFigure() bool { return m >= Input && m <= Cost }

// IsUsage reports whether a backend may add up attributes of this meaning.
func (m Meaning) IsUsage() bool { return m.isFigure() || m >= costPart && m <= UsageDocument }

// Events that may hold a reply.
const (
	outputMessages = "gen_ai.output.messages"
	choiceEvent    = "gen_ai.choice"
	detailsEvent   = "gen_ai.client.inference.operation.details"
)

// ReadsEvent reports whether the guard reads span events with this name.
func ReadsEvent(name string) bool { return name == choiceEvent || name == detailsEvent }
