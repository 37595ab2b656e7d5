package spanfacts

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel/attribute"
)

func TestTheFirstKeyOfACountWins(t *testing.T) {
	for want, keys := range map[Tokens][]string{
		{In: 1}: {
			InputTokens, "gen_ai.usage.prompt_tokens", "llm.token_count.prompt", "llm.usage.prompt_tokens",
			"ai.usage.inputTokens", "ai.usage.promptTokens", "ai.usage.tokens",
		},
		{Out: 1}: {
			OutputTokens, "gen_ai.usage.completion_tokens", "llm.token_count.completion", "llm.usage.completion_tokens",
			"ai.usage.outputTokens", "ai.usage.completionTokens",
		},
		{Bare: 1}: {TotalTokens, "llm.token_count.total", "llm.usage.total_tokens", "ai.usage.totalTokens"},
	} {
		for first, key := range keys {
			var attrs []attribute.KeyValue
			for i, key := range keys[first:] {
				attrs = append(attrs, attribute.Int(key, i+1))
			}
			var f Facts
			f.Read("", attrs)
			if diff := cmp.Diff(want, f.Usage); diff != "" {
				t.Errorf("from %s on (-want +got):\n%s", key, diff)
			}
		}
	}
}

func TestKeysThatMoveTogether(t *testing.T) {
	for want, keys := range map[Group][]string{
		UsageDetail: {
			"gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.is_aggregate", "llm.token_count.prompt_details.audio",
			"llm.usage.reasoning_tokens", "ai.usage.cachedInputTokens",
			"langfuse.observation.usage_details", "langsmith.usage_metadata", "mlflow.chat.tokenUsage",
		},
		Cost:   {"gen_ai.usage.cost", "gen_ai.usage.input_cost", "gen_ai.cost.total", "llm.cost.prompt", "operation.cost"},
		ToolID: {"gen_ai.tool.call.id", "ai.toolCall.id"},
		Other:  {"", "gen_ai.", "gen_ai.usage", "gen_ai.request.max_tokens", "ai.usages", "llm.tokens", "app.aggregate.usage.input_tokens"},
	} {
		for _, key := range keys {
			if got := GroupOf(key); got != want || Reads(key) != (want != Other) {
				t.Errorf("%q is in group %d, want %d; it is read: %t", key, got, want, Reads(key))
			}
		}
	}
}
