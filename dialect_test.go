package genaiguard_test

import (
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/internal/recorded"
)

func whole(in, out, cacheRead, cacheWrite, reasoning int64) genaiguard.Usage {
	return genaiguard.Usage{InputTokens: in, OutputTokens: out, CacheReadTokens: cacheRead, CacheWriteTokens: cacheWrite, ReasoningTokens: reasoning}
}

// Layouts that no trace in testdata has.
func TestWhatIsRead(t *testing.T) {
	s, number := func() *tree { return plain("s") }, attribute.Int
	langfuse := func(usage string) *tree {
		return s().set("langfuse.observation.type", "generation").set("langfuse.observation.usage_details", usage)
	}
	for name, test := range map[string]struct {
		span *tree
		want genaiguard.Usage
		cost float64
	}{
		"the standard key before any other": {span: s().with(number("llm.token_count.prompt", 2), number(inputKey, 1), number("ai.usage.tokens", 3)), want: tokens(1, 0)},
		"Langfuse, OpenAI's names": {
			span: langfuse(`{"prompt_tokens":100,"completion_tokens":10,"prompt_tokens_details":{"cached_tokens":40}}`), want: whole(100, 10, 40, 0, 0),
		},
		"Langfuse, Anthropic's names": {
			span: langfuse(`{"input":10,"output":5,"cache_read_input_tokens":7,"cache_creation_input_tokens":3}`), want: whole(20, 5, 7, 3, 0),
		},
		"Langfuse, a service tier": {span: langfuse(`{"input":100,"input_priority":100,"output":10}`), want: tokens(100, 10)},
		"Langfuse, cost in parts": {
			span: langfuse(`{"input":1,"output":1}`).set("langfuse.observation.cost_details", `{"input":0.25,"output":0.5}`), want: tokens(1, 1), cost: 0.75,
		},
		"a structured attribute": {
			span: s().with(attribute.Map("mlflow.chat.tokenUsage", number("input_tokens", 100), number("output_tokens", 10))), want: tokens(100, 10),
		},
		"LangSmith": {
			span: s().set("langsmith.usage_metadata", `{"input_tokens":100,"output_tokens":10,"output_token_details":{"reasoning":4}}`), want: whole(100, 10, 0, 0, 4),
		},
		"Braintrust's cache tiers": {
			span: s().set("braintrust.metrics", `{"prompt_tokens":100,"completion_tokens":10,"prompt_cache_creation_5m_tokens":3,"prompt_cache_creation_1h_tokens":4}`),
			want: whole(100, 10, 0, 7, 0),
		},
		"Sentry's older keys": {
			span: s().with(number("ai.prompt_tokens.used", 100), number("ai.completion_tokens.used", 10), number("gen_ai.usage.input_tokens.cached", 40)),
			want: whole(100, 10, 40, 0, 0),
		},
		"Genkit, with the thoughts inside the output": {
			span: s().set("genkit:metadata:subtype", "model").set("genkit:output", `{"usage":{"inputTokens":100,"outputTokens":10,"thoughtsTokens":4,"totalTokens":110}}`),
			want: whole(100, 10, 0, 0, 4),
		},
		"ADK for Python before 2.3": {span: chat("c").uses(100, 10).with(number("gen_ai.usage.experimental.reasoning_tokens", 4)), want: whole(100, 14, 0, 0, 4)},
		"Claude Code with the standard keys too": {
			span: s().scope("com.anthropic.claude_code.tracing").uses(140, 10).with(number("input_tokens", 100), number("cache_read_tokens", 40)),
			want: whole(140, 10, 40, 0, 0),
		},
		"bare keys in another scope":  {span: s().with(number("input_tokens", 100))},
		"Pipecat on Anthropic":        {span: chat("c").uses(100, 10).cached(40).scope("pipecat").set("gen_ai.system", "anthropic"), want: whole(140, 10, 40, 0, 0)},
		"Pipecat on OpenAI":           {span: chat("c").uses(100, 10).cached(40).scope("pipecat").set("gen_ai.system", "openai"), want: whole(100, 10, 40, 0, 0)},
		"a cost with its currency":    {span: chat("c").uses(1, 1).set("gen_ai.client.estimated_cost", "0.25USD"), want: tokens(1, 1), cost: 0.25},
		"a prompt template":           {span: chat("c").set("langsmith.span.kind", "prompt")},
		"a tool.id that is no call's": {span: s().set("tool.id", "lathe-7").set("tool.name", "lathe")},
	} {
		t.Run(name, func(t *testing.T) {
			spans := test.span.spans()
			for how, report := range map[string]genaiguard.Report{
				"audit": genaiguard.Audit(spans), "an audit of a guard's output": genaiguard.Audit(guarded(t, recorded.Player{}, spans)),
			} {
				total, err := report.Total()
				must(t, err)
				check(t, how, total, test.want)
				check(t, how+": cost", report.Cost, test.cost)
				check(t, how+": tool ids", report.ToolIDs, nil)
			}
		})
	}
}

func TestUsageInCutJSONIsMissing(t *testing.T) {
	spans := plain("s").set("genkit:metadata:subtype", "model").set("genkit:output", `{"usage":{"outputTokens":10,"inputTokens":17`).spans()
	check(t, "flagged", flaggedIn(guarded(t, recorded.Player{}, spans)), flagged{"s": "usage_missing"})
}

func TestACorrectionEndsAtItsVersion(t *testing.T) {
	for version, want := range map[string]int64{"": 140, "0.1.9": 140, "0.1.13": 100, "v1.0.0": 100} {
		spans := agent("a").uses(100, 10).cached(40).scope("openinference.instrumentation.claude_agent_sdk").spans()
		spans[0].ScopeVersion = version
		check(t, "input at "+version, sum(guarded(t, recorded.Player{}, spans)).InputTokens, want)
	}
}

func TestEachToolIDKeyGetsAVerdict(t *testing.T) {
	for key, span := range map[string]*tree{
		"tool.id":                plain("t").set("openinference.span.kind", "TOOL"),
		"tool_call.id":           plain("t").set("openinference.span.kind", "TOOL"),
		"ai.toolCall.id":         plain("t"),
		"spring.ai.tool.call.id": plain("t"),
		"gen_ai.tool.call_id":    plain("t").with(operation("tool_call")),
		"lk.function_tool.id":    plain("t"),
		"tool.call.id":           plain("t").set("span.type", "tool").scope("@voltagent/core"),
	} {
		out := guarded(t, recorded.Player{}, span.set(key, "adk-1234").spans())
		check(t, key, []string{valueOf(out[0].Attributes, key).AsString(), valueOf(out[0].Attributes, string(genaiguard.OriginalToolCallIDKey)).AsString()},
			[]string{"", "adk-1234"})
	}
}

func TestWithDialect(t *testing.T) {
	acme := genaiguard.WithDialect(genaiguard.Dialect{
		Scope: "acme", RoleKey: "acme.kind", Roles: map[string]string{"llm": "model", "run": "agent", "fn": "tool"},
		Input: []string{"acme.in"}, Output: []string{"acme.usage#tokens.out"}, CacheRead: []string{"acme.cached"}, InputLeavesOutCache: true,
		ToolName: []string{"acme.fn"}, ToolCallID: []string{"acme.fn.id"}, ToolRequests: []string{"acme.calls"},
	})
	span := func(kind string, children ...*tree) *tree {
		return plain(kind, children...).scope("acme/agents").set("acme.kind", kind)
	}
	using := func(n *tree) *tree {
		return n.with(attribute.Int("acme.in", 100), attribute.Int("acme.cached", 40)).set("acme.usage", `{"tokens":{"out":10}}`)
	}
	runSpecs(t, []spec{{
		name: "an emitter of one's own", opts: []genaiguard.Option{acme},
		tree: using(span("run", using(span("llm")).set("acme.calls", `[{"id":"call_1","name":"search"}]`),
			span("fn").set("acme.fn", "search").set("acme.fn.id", "job-7"))),
		total: tokens(140, 10), cached: 40,
		want: flagged{"run": "usage_double_counted", "fn": "tool_call_id_local"},
	}, {
		name: "is not read in another scope", opts: []genaiguard.Option{acme}, tree: using(span("llm")).scope("other"),
	}, {
		name: "a correction", opts: []genaiguard.Option{genaiguard.WithDialect(genaiguard.Dialect{Scope: "acme", InputLeavesOutCache: true})},
		tree:  plain("root", chat("c").uses(100, 10).cached(40).scope("acme"), chat("other").uses(100, 10).cached(40)),
		total: tokens(240, 20), cached: 80,
		want: flagged{"c": "usage_understated, keeps 140/10"},
	}})
}

func TestABadDialectIsRefusedWithItsFieldAndCause(t *testing.T) {
	keys := func(keys ...string) []string { return keys }
	for want, dialect := range map[string]genaiguard.Dialect{
		"input: the dialect says nothing":       {Name: "empty"},
		"scope: a correction without one":       {InputLeavesOutCache: true},
		`output: "" has no attribute key`:       {Output: keys("")},
		`input: "usage#" has an empty step`:     {Input: keys("usage#")},
		`cost: "cost.*" has a * in its key`:     {Cost: keys("cost.*")},
		`output: "n" is also under input`:       {Input: keys("n"), Output: keys("n")},
		`roles: "llm" is no role: use one of`:   {RoleKey: "kind", Roles: map[string]string{"call": "llm"}},
		"role_key: it needs roles":              {RoleKey: "kind"},
		`tool_call_id: "a#id" must be a whole`:  {ToolCallID: keys("a#id")},
		`below_version: "latest" is no version`: {Scope: "a", BelowVersion: "latest", InputLeavesOutCache: true},
		`content: no path leads into "reply"`:   {Input: keys("n"), Content: keys("reply")},
	} {
		if _, err := genaiguard.NewAuditor(genaiguard.WithDialect(dialect)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
