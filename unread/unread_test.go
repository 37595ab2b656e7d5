package unread_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/unread"
)

type attributes = []attribute.KeyValue

func spanWith(t *testing.T, attrs attributes) genaiguard.Span {
	recorder := tracetest.NewSpanRecorder()
	_, span := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder)).Tracer("acme").Start(t.Context(), "ask", trace.WithAttributes(attrs...))
	span.End()
	return genaiguard.SpanOf(recorder.Ended()[0])
}

func search(t *testing.T, span genaiguard.Span, opts ...genaiguard.Option) unread.Findings {
	auditor, err := genaiguard.NewAuditor(opts...)
	if err != nil {
		t.Fatal(err)
	}
	s := unread.NewSearch(auditor)
	s.Add(span)
	return s.Findings()
}

func counts(keys string) (attrs attributes) {
	for i, key := range strings.Fields(keys) {
		attrs = append(attrs, attribute.Int(key, 100/(i+1)))
	}
	return attrs
}

func TestTheDialectReadsWhatWasFound(t *testing.T) {
	plain := genaiguard.Usage{InputTokens: 100, OutputTokens: 50}
	for _, test := range []struct {
		attrs attributes
		want  genaiguard.Usage
	}{
		{counts("acme.tokens_in acme.tokens_out"), plain},
		{counts("acme.promptTokenCount acme.candidatesTokenCount"), plain},
		{counts("llm.completion.prompt_tokens llm.completion.generated_tokens llm.completion.total_tokens"), plain},
		{counts("LLM_INPUT_TOKENS LLM_OUTPUT_TOKENS"), plain},
		{counts("acme.usage.input acme.usage.output"), plain},
		{counts("ollama.prompt_eval_count ollama.eval_count"), plain},
		{counts("gen_ai.usage.input_token_count gen_ai.usage.output_token_count"), plain},
		{counts("input_tokens output_tokens"), plain}, // read only in another scope
		{counts("gen_ai.usage.input_tokens acme.output_tokens"), plain},
		{counts("acme.input_tokens acme.output_tokens acme.input_tokens.audio"), plain},
		{attributes{attribute.String("acme.input_tokens", " 100"), attribute.Float64("acme.output_tokens", 50)}, plain},
		{
			counts("a.input_tokens a.output_tokens a.cache_read.input_tokens a.cache_creation_tokens a.thinking_tokens"),
			genaiguard.Usage{InputTokens: 100, OutputTokens: 50, CacheReadTokens: 33, CacheWriteTokens: 25, ReasoningTokens: 20},
		},
		{counts("a.cached_tokens a.input_tokens a.output_tokens"), genaiguard.Usage{InputTokens: 150, OutputTokens: 33, CacheReadTokens: 100}},
		{attributes{attribute.String("acme.usage", `{"input": 100, "output": "50", "cost": 2}`)}, plain},
		{
			attributes{attribute.String("acme.metrics", `{"llm": {"prompt_tokens": 100, "completion_tokens": 50, "details": {"cached_tokens": 7}}}`)},
			genaiguard.Usage{InputTokens: 100, OutputTokens: 50, CacheReadTokens: 7},
		},
	} {
		t.Run(string(test.attrs[0].Key), func(t *testing.T) {
			span := spanWith(t, test.attrs)
			found := search(t, span)
			if len(found) != 1 {
				t.Fatalf("found %v", found)
			}
			dialect := genaiguard.WithDialect(found[0].Dialect)
			report := genaiguard.Audit([]genaiguard.Span{span}, dialect)
			if diff := cmp.Diff(test.want, report.Counted); diff != "" || len(report.Violations) > 0 {
				t.Errorf("%s%v (-want +got):\n%s", found.YAML(), report.Violations, diff)
			}
			if still := search(t, span, dialect); still != nil {
				t.Errorf("still unread: %v", still)
			}
		})
	}
}

func TestWhatIsNoSpendIsNotNamed(t *testing.T) {
	for _, attrs := range []attributes{
		counts("gen_ai.request.max_tokens maxOutputTokens acme.token_limit acme.thinking.budget_tokens x-ratelimit-remaining-tokens"),
		counts("acme.estimated_input_tokens usage.prompt_context.tool_count"),
		counts("gen_ai.server.time_to_first_token acme.tokens_per_second acme.output_tokens_ms"),
		counts("auth.token token.id page_token cpu.usage.total memory.usage disk.usage.input acme.cost.input_tokens"),
		counts("genaiguard.trace.input_tokens app.aggregate.usage.input_tokens"),
		counts("gen_ai.aggregated_usage.input_tokens codex.turn.token_usage.input_tokens"),
		counts("gen_ai.usage.input_tokens gen_ai.usage.output_tokens acme.audio_tokens acme.input_tokens acme.cached_tokens"),
		counts("gen_ai.usage.input_tokens acme.total_tokens"),
		append(counts("moved.input_tokens"), genaiguard.ViolationsKey.StringSlice([]string{"usage_double_counted"})),
		{attribute.Int("acme.input_tokens", 0), attribute.Float64("acme.output_tokens", 0.5), attribute.String("acme.tokens", "many")},
		{attribute.String("tool.result", `{"input_tokens": 100}`)},
		{attribute.String("acme.usage", `{"how many input tokens does my secret take": 100}`)},
		{attribute.String("acme.usage", `{"input_tokens": 100, "text": "`+strings.Repeat("x", 5000)+`"}`)},
		{attribute.String("mlflow.chat.tokenUsage", `{"input_tokens": 100, "output_tokens": 5, "audio_tokens": 3}`), attribute.Int("acme.input_tokens", 100)},
	} {
		if found := search(t, spanWith(t, attrs)); found != nil {
			t.Errorf("found %v", found)
		}
	}
}

func TestKeysUnderTheAggregatePrefixAreNotNamed(t *testing.T) {
	if found := search(t, spanWith(t, counts("sums.input_tokens")), genaiguard.WithAggregatePrefix("sums")); found != nil {
		t.Errorf("found %v", found)
	}
}

func TestATotalAloneIsReadAsOne(t *testing.T) {
	want := unread.Findings{{Name: "acme", Keys: []string{"acme.tokens_used"}, Dialect: genaiguard.Dialect{Scope: "acme", Total: []string{"acme.tokens_used"}}}}
	if diff := cmp.Diff(want, search(t, spanWith(t, counts("acme.tokens_used")))); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestKeysWithIDsInThemAreCut(t *testing.T) {
	var attrs attributes
	for i := range 100 {
		attrs = append(attrs, attribute.Int(fmt.Sprintf("step.%d.input_tokens", i), 5))
	}
	if found := search(t, spanWith(t, attrs)); len(found[0].Keys) != 32 {
		t.Errorf("found %v", found)
	}
}
