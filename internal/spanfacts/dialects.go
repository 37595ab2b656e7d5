package spanfacts

import "strings"

// emitter is a row of the table: a dialect, and what only built-in ones can say.
type emitter struct {
	Dialect
	// more has keys for the meanings that a Dialect has no field for. A final *
	// makes a key a prefix.
	more map[Meaning][]string
	// needsRole says that its names and ids prove no role by being there.
	needsRole bool
	// lastStepOnly says that a model span may cover several calls and report the last.
	lastStepOnly bool
}

func under(prefix, names string) (keys []string) {
	for name := range strings.FieldsSeq(names) {
		keys = append(keys, prefix+name)
	}
	return keys
}

func keys(names string) []string { return strings.Fields(names) }

// words turns lists of words by role into the form of Dialect.Roles.
func words(byRole map[string]string) map[string]string {
	roles := map[string]string{}
	for role, list := range byRole {
		for word := range strings.FieldsSeq(list) {
			roles[word] = role
		}
	}
	return roles
}

var operations = words(map[string]string{
	"model": "chat generate_content text_completion completion call_llm llm_call text_completions responses realtime realtime_inference " +
		"acompletion atext_completion aresponses anthropic_messages aanthropic_messages agenerate_content " +
		"generate_content_stream agenerate_content_stream",
	"embedding": "embeddings embedding aembedding rerank arerank",
	"tool":      "execute_tool tool_call call_mcp_tool",
	"agent":     "invoke_agent create_agent execute_agent invoke_workflow agent_call",
	"unbilled":  "count_tokens tokenize",
	"none": "agent_step framework execute_event_loop_cycle handoff retrieval vectordb fetch_response get_responses aget_responses " +
		"speech aspeech transcription atranscription translation tts stt audio image image_generation aimage_generation",
})

const (
	langfuseUsage  = "langfuse.observation.usage_details#"
	mlflowUsage    = MLflowUsage + "#"
	langsmithUsage = "langsmith.usage_metadata#"
	braintrust     = "braintrust.metrics#"
	genkitUsage    = "genkit:output#usage."
	adkReply       = "gcp.vertex.agent.llm_response"
)

// builtIn is every emitter that the guard knows. Where several locations on a
// span give the same fact, the first in this table wins.
var builtIn = []emitter{{
	Dialect: Dialect{
		Name: "OpenTelemetry conventions, and their variants", RoleKey: "gen_ai.operation.name", Roles: operations,
		Input:  under(UsagePrefix, "input_tokens prompt_tokens"),
		Output: under(UsagePrefix, "output_tokens completion_tokens"),
		Total:  keys(TotalTokens),
		CacheRead: under(UsagePrefix, "cache_read.input_tokens cache_read_input_tokens input_tokens.cached input_cached_tokens cached_tokens "+
			"cache_read_tokens details.cache_read_tokens details.cache_read_input_tokens details.cached_content_tokens "+
			"prompt_tokens_details.cached_tokens prompt_tokens_details.cache_read"),
		CacheWrite: under(UsagePrefix, "cache_creation.input_tokens cache_write.input_tokens cache_creation_input_tokens cache_write_input_tokens "+
			"input_tokens.cache_write cache_write_tokens details.cache_write_tokens details.cache_creation_input_tokens "+
			"prompt_tokens_details.cache_creation_tokens prompt_tokens_details.cache_write"),
		Reasoning: under(UsagePrefix, "reasoning.output_tokens reasoning_tokens reasoning_output_tokens output_tokens.reasoning "+
			"details.reasoning_tokens details.thinking_tokens details.thoughts_tokens "+
			"completion_tokens_details.reasoning_tokens completion_tokens_details.reasoning"),
		Cost:  keys("gen_ai.usage.cost gen_ai.usage.total_cost gen_ai.cost.total_cost gen_ai.cost.total gen_ai.cost.total_tokens"),
		Model: keys("gen_ai.request.model"), ResponseID: keys("gen_ai.response.id"), AgentName: keys("gen_ai.agent.name"),
		ToolName: keys("gen_ai.tool.name"), ToolCallID: keys("gen_ai.tool.call.id"),
	},
	more: map[Meaning][]string{
		responseModel: keys("gen_ai.response.model"), provider: keys("gen_ai.provider.name gen_ai.system"),
		errorType: keys("error.type"), aggregateMark: keys("gen_ai.usage.is_aggregate"),
		costPart:   under("gen_ai.", "usage.input_cost usage.output_cost cost.input_cost cost.output_cost cost.input_tokens cost.output_tokens"),
		CostDetail: keys("gen_ai.cost.*"), UsageDetail: keys("gen_ai.usage.*"),
		messagesReply: keys(outputMessages), flatReply: keys("gen_ai.completion.*"), finishReason: keys("gen_ai.response.finish_reasons"),
	},
}, {
	Dialect: Dialect{
		Name: "OpenInference", RoleKey: "openinference.span.kind",
		Roles: words(map[string]string{
			"model": "LLM", "embedding": "EMBEDDING RERANKER", "tool": "TOOL", "agent": "AGENT", "unbilled": "TOKEN_COUNTER", "none": "PROMPT RETRIEVER",
		}),
		Input: keys("llm.token_count.prompt"), Output: keys("llm.token_count.completion"), Total: keys("llm.token_count.total"),
		CacheRead:  keys("llm.token_count.prompt_details.cache_read"),
		CacheWrite: keys("llm.token_count.prompt_details.cache_write"),
		Reasoning:  keys("llm.token_count.completion_details.reasoning"), Cost: keys("llm.cost.total"),
		Model:     keys("llm.model_name llm.request.model_name embedding.model_name reranker.model_name"),
		AgentName: keys("agent.name"), ToolName: keys("tool.name"), ToolCallID: keys("tool.id tool_call.id"),
	},
	more: map[Meaning][]string{
		provider: keys("llm.provider llm.system"), costPart: keys("llm.cost.prompt llm.cost.completion"),
		CostDetail: keys("llm.cost.*"), UsageDetail: keys("llm.token_count.*"), flatReply: keys("llm.output_messages.*"),
	},
	needsRole: true,
}, {
	Dialect: Dialect{
		Name: "OpenLLMetry", RoleKey: "llm.request.type", Roles: operations,
		Input: keys("llm.usage.prompt_tokens"), Output: keys("llm.usage.completion_tokens"), Total: keys("llm.usage.total_tokens"),
		CacheRead: keys("llm.usage.cached_tokens"), Reasoning: keys("llm.usage.reasoning_tokens"),
	},
	more: map[Meaning][]string{UsageDetail: keys("llm.usage.*")},
}, {
	Dialect: Dialect{Name: "OpenLLMetry's decorators", RoleKey: "traceloop.span.kind", Roles: words(map[string]string{"tool": "tool", "agent": "agent"})},
}, {
	Dialect: Dialect{Name: "Laminar", RoleKey: "lmnr.span.type", Roles: words(map[string]string{"model": "LLM", "tool": "TOOL"})},
}, {
	Dialect: Dialect{
		Name: "Vercel AI SDK", RoleKey: "ai.operationId",
		Roles: words(map[string]string{
			"model":     "ai.generateText.doGenerate ai.generateObject.doGenerate ai.streamText.doStream ai.streamObject.doStream",
			"embedding": "ai.embed ai.embedMany ai.embed.doEmbed ai.embedMany.doEmbed ai.rerank ai.rerank.doRerank",
			"tool":      "ai.toolCall",
		}),
		Input:      under("ai.usage.", "inputTokens promptTokens tokens"),
		Output:     under("ai.usage.", "outputTokens completionTokens"),
		Total:      keys("ai.usage.totalTokens"),
		CacheRead:  under("ai.usage.", "inputTokenDetails.cacheReadTokens cachedInputTokens"),
		CacheWrite: keys("ai.usage.inputTokenDetails.cacheWriteTokens"),
		Reasoning:  under("ai.usage.", "outputTokenDetails.reasoningTokens reasoningTokens"),
		Model:      keys("ai.model.id"), ResponseID: keys("ai.response.id"), ToolRequests: keys("ai.response.toolCalls"),
	},
	more:      map[Meaning][]string{provider: keys("ai.model.provider"), UsageDetail: keys("ai.usage.*")},
	needsRole: true,
}, {
	Dialect: Dialect{Name: "Vercel AI SDK's tools", ToolName: keys("ai.toolCall.name"), ToolCallID: keys("ai.toolCall.id")},
}, {
	Dialect: Dialect{
		Name:  "Sentry",
		Input: keys("ai.prompt_tokens.used"), Output: keys("ai.completion_tokens.used"), Total: keys("ai.total_tokens.used"),
		Cost: keys("ai.total_cost"), Model: keys("ai.model_id"), ToolRequests: keys("gen_ai.response.tool_calls"),
	},
}, {
	Dialect: Dialect{
		Name: "Claude Code", Scope: "com.anthropic.claude_code", RoleKey: "span.type",
		Roles: words(map[string]string{
			"model": "llm_request claude_code.llm_request", "tool": "tool claude_code.tool",
			"none": "tool.execution tool.blocked_on_user claude_code.tool.execution claude_code.tool.blocked_on_user",
		}),
		Input: keys("input_tokens"), Output: keys("output_tokens"), InputLeavesOutCache: true,
		CacheRead: keys("cache_read_tokens"), CacheWrite: keys("cache_creation_tokens"),
		Model: keys("model"), ToolName: keys("tool_name"), ToolCallID: keys("tool_use_id"),
	},
	needsRole: true,
}, {
	Dialect: Dialect{
		Name: "VoltAgent", Scope: "@voltagent/", RoleKey: "span.type", Roles: words(map[string]string{"model": "llm", "tool": "tool"}),
		Model: keys("llm.model ai.model.name embedding.model"), ToolCallID: keys("tool.call.id"),
	},
	needsRole: true, lastStepOnly: true,
}, {
	Dialect: Dialect{
		Name: "VoltAgent's agents", Scope: "@voltagent/", RoleKey: "voltagent.operation_id", Roles: words(map[string]string{"agent": anyWord}),
		Input: keys("usage.prompt_tokens"), Output: keys("usage.completion_tokens"), Total: keys("usage.total_tokens"),
		CacheRead: keys("usage.cached_tokens"), Reasoning: keys("usage.reasoning_tokens"), Cost: keys("usage.cost"),
		AgentName: keys("entity.name"),
	},
	more: map[Meaning][]string{CostDetail: keys("usage.cost_details.*")},
}, {
	Dialect: Dialect{
		Name: "Langfuse", RoleKey: "langfuse.observation.type",
		Roles: words(map[string]string{"model": "generation", "embedding": "embedding", "tool": "tool", "agent": "agent"}),
		// Its buckets are disjoint, except for those of a service tier.
		Input:  []string{langfuseUsage + "*input* cached_modality* !*priority* !*flex*", langfuseUsage + "prompt_tokens", langfuseUsage + "promptTokens"},
		Output: []string{langfuseUsage + "*output* !*priority* !*flex*", langfuseUsage + "completion_tokens", langfuseUsage + "completionTokens"},
		Total:  under(langfuseUsage, "total total_tokens totalTokens"),
		CacheRead: under(langfuseUsage, "input_cache_read input_cached_tokens cache_read_input_tokens cached_modality* "+
			"prompt_tokens_details.cached_tokens input_tokens_details.cached_tokens"),
		CacheWrite: under(langfuseUsage, "*cache_creation*"),
		Reasoning: under(langfuseUsage, "output_reasoning output_reasoning_tokens "+
			"completion_tokens_details.reasoning_tokens output_tokens_details.reasoning_tokens"),
		Cost: under("langfuse.observation.cost_details#", "total total_cost *"), Model: keys("langfuse.observation.model.name"),
	},
	needsRole: true,
}, {
	Dialect: Dialect{
		Name: "MLflow", RoleKey: "mlflow.spanType",
		Roles: words(map[string]string{"model": "LLM CHAT_MODEL", "embedding": "EMBEDDING RERANKER", "tool": "TOOL", "agent": "AGENT"}),
		Input: under(mlflowUsage, "input_tokens"), Output: under(mlflowUsage, "output_tokens"), Total: under(mlflowUsage, "total_tokens"),
		CacheRead: under(mlflowUsage, "cache_read_input_tokens"), CacheWrite: under(mlflowUsage, "cache_creation_input_tokens"),
		Cost: under("mlflow.llm.cost#", "total_cost *"), Model: keys("mlflow.llm.model"),
	},
	more:      map[Meaning][]string{provider: keys("mlflow.llm.provider")},
	needsRole: true,
}, {
	Dialect: Dialect{
		Name: "LangSmith", RoleKey: "langsmith.span.kind",
		Roles: words(map[string]string{"model": "llm", "embedding": "embedding", "tool": "tool", "none": "prompt retriever chain parser"}),
		Input: under(langsmithUsage, "input_tokens"), Output: under(langsmithUsage, "output_tokens"), Total: under(langsmithUsage, "total_tokens"),
		CacheRead:  under(langsmithUsage, "input_token_details.cache_read"),
		CacheWrite: under(langsmithUsage, "input_token_details.cache_creation"),
		Reasoning:  under(langsmithUsage, "output_token_details.reasoning"), Cost: under(langsmithUsage, "total_cost"),
	},
}, {
	Dialect: Dialect{
		Name: "Braintrust", RoleKey: "braintrust.span_attributes#type", Roles: words(map[string]string{"model": "llm", "tool": "tool"}),
		Input: under(braintrust, "prompt_tokens"), Output: under(braintrust, "completion_tokens"), Total: under(braintrust, "tokens"),
		CacheRead:  under(braintrust, "prompt_cached_tokens"),
		CacheWrite: under(braintrust, "prompt_cache_creation_tokens prompt_cache_creation_*"),
		Reasoning:  under(braintrust, "completion_reasoning_tokens"), Cost: under(braintrust, "estimated_cost"),
		Model: keys("braintrust.metadata#model"),
	},
	more:      map[Meaning][]string{provider: keys("braintrust.metadata#provider")},
	needsRole: true,
}, {
	Dialect: Dialect{
		Name: "Genkit", RoleKey: "genkit:metadata:subtype", Content: keys("genkit:output"),
		Roles: words(map[string]string{"model": "model", "embedding": "embedder reranker", "tool": "tool tool.v2", "agent": "agent"}),
		Input: under(genkitUsage, "inputTokens"), Output: under(genkitUsage, "outputTokens"), Total: under(genkitUsage, "totalTokens"),
		CacheRead:  under(genkitUsage, "cachedContentTokens custom.cache_read_input_tokens"),
		CacheWrite: under(genkitUsage, "custom.cache_creation_input_tokens"), Reasoning: under(genkitUsage, "thoughtsTokens"),
		Model: keys("genkit:name"),
	},
	needsRole: true,
}, {
	Dialect: Dialect{
		Name: "Google ADK", Content: keys(adkReply),
		Total:     under(adkReply+"#", "usageMetadata.totalTokenCount usage_metadata.total_token_count"),
		CacheRead: under(adkReply+"#", "usageMetadata.cachedContentTokenCount usage_metadata.cached_content_token_count"),
		Reasoning: under(adkReply+"#", "usageMetadata.thoughtsTokenCount usage_metadata.thoughts_token_count"),
	},
	more: map[Meaning][]string{vertexReply: keys(adkReply)},
}, {
	Dialect: Dialect{Name: "Google ADK for Python before 2.3", Reasoning: keys(UsagePrefix + "experimental.reasoning_tokens"), OutputLeavesOutReasoning: true},
}, {
	Dialect: Dialect{
		Name: "OpenLIT for Python, on Gemini", Scope: "openlit.instrumentation.google_ai_studio",
		Reasoning: keys(UsagePrefix + "reasoning_tokens"), OutputLeavesOutReasoning: true,
	},
}, {
	Dialect: Dialect{Name: "Gemini CLI", ToolCallID: keys("gen_ai.tool.call_id")},
}, {
	Dialect: Dialect{Name: "Codex CLI", Total: keys("codex.usage.total_tokens"), Reasoning: keys("codex.usage.reasoning_output_tokens")},
}, {
	Dialect: Dialect{Name: "Spring AI", ToolName: keys("spring.ai.tool.definition.name"), ToolCallID: keys("spring.ai.tool.call.id")},
}, {
	Dialect: Dialect{Name: "LiveKit Agents", AgentName: keys("lk.agent_label"), ToolName: keys("lk.function_tool.name"), ToolCallID: keys("lk.function_tool.id")},
}, {
	Dialect: Dialect{Name: "Pipecat", Scope: "pipecat", ToolCallID: keys("tool.call_id")},
}, {
	Dialect: Dialect{Name: "Pydantic AI", Cost: keys("operation.cost")},
}, {
	Dialect: Dialect{Name: "Quarkus LangChain4j", Cost: keys("gen_ai.client.estimated_cost")},
}, {
	Dialect: Dialect{Name: "LiteLLM", Cost: keys("litellm.cost.total")},
	more:    map[Meaning][]string{CostDetail: keys("litellm.cost.*")},
},
	leavesOutCache("OpenLLMetry for JavaScript", "@traceloop/instrumentation-anthropic", "", ""),
	leavesOutCache("OpenLLMetry for Python", "opentelemetry.instrumentation.bedrock", "", ""),
	leavesOutCache("OpenLIT for JavaScript", "@openlit/instrumentation-anthropic", "", ""),
	leavesOutCache("OpenLIT for Python", "openlit.instrumentation.anthropic", "", ""),
	leavesOutCache("Laminar for JavaScript", "@lmnr-ai/lmnr", "", "anthropic"),
	leavesOutCache("OpenInference's Claude Agent SDK", "openinference.instrumentation.claude_agent_sdk", "0.1.13", ""),
	leavesOutCache("Spring AI", "org.springframework.", "", "anthropic"),
	leavesOutCache("Pipecat", "pipecat", "", "anthropic"),
	leavesOutCache("Pipecat", "pipecat", "", "bedrock"),
	leavesOutCache("Genkit", "genkit-tracer", "", "anthropic/"),
}

func leavesOutCache(name, scope, belowVersion, provider string) emitter {
	return emitter{Dialect: Dialect{Name: name, Scope: scope, BelowVersion: belowVersion, Provider: provider, InputLeavesOutCache: true}}
}

// guardKeys is what an earlier guard or RecordToolCalls may have written.
var guardKeys = emitter{more: map[Meaning][]string{
	toolOrigin: keys("genaiguard.tool_call.origin"), recordedIDs: keys(IssuedToolIDs), recordedNames: keys(IssuedToolNames),
	GuardMark: keys("genaiguard.*"),
}}
