//go:build unix

package benchmark

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/internal/recorded"
)

func BenchmarkVariants(b *testing.B) {
	str, text := attribute.String, prose(4096)
	with := func(opts ...genaiguard.Option) []genaiguard.Option { return opts }
	agentIn := func(d dialect) *step { return agentTrace(3, true, d) }
	quoted := func(format string, key string) dialect {
		return func(id string) ([]attribute.KeyValue, []sdktrace.Event) {
			return withUsage(str(key, fmt.Sprintf(format, text, id)))
		}
	}
	for _, w := range []workload{
		{"Strict/clean", agentTrace(3, false, noContent), with(genaiguard.WithMode(genaiguard.Strict))},
		{"Strict/rejecting", agentIn(noContent), with(genaiguard.WithMode(genaiguard.Strict))},
		{"Observe", agentIn(noContent), with(genaiguard.WithMode(genaiguard.Observe))},
		{"handler", agentIn(noContent), with(genaiguard.WithViolationHandler(func(genaiguard.Violation) {}))},
		{"metrics", agentIn(noContent), with(genaiguard.WithMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewManualReader()))))},
		{"LeafOnly", agentIn(noContent), with(genaiguard.WithAccounting(genaiguard.LeafOnly))},
		{"Remainder", agentIn(noContent), with(genaiguard.WithAccounting(genaiguard.Remainder))},
		{"RootOnly", agentIn(noContent), with(genaiguard.WithAccounting(genaiguard.RootOnly))},
		{name: "50calls4KB", root: agentTrace(50, true, replyOf(text))},
		{name: "reply32KB", root: agentIn(replyOf(prose(32 << 10)))},
		{name: "replyOfCode", root: agentIn(replyOf(strings.Repeat("if err := do_call(ctx, \"id\"); err != nil { return map[string]int{} }\n", 60)))},
		{name: "mintedIDs", root: agentIn(func(id string) ([]attribute.KeyValue, []sdktrace.Event) { return replyOf(text)(id + "x") })},
		{name: "structured", root: agentIn(func(id string) ([]attribute.KeyValue, []sdktrace.Event) {
			return withUsage(attribute.Slice(messagesKey, attribute.MapValue(str("role", "assistant"), attribute.Slice("parts",
				attribute.MapValue(str("type", "text"), str("content", text)),
				attribute.MapValue(str("type", "tool_call"), str("id", id), str("name", "search"))))))
		})},
		{name: "RecordToolCalls", root: agentIn(func(id string) ([]attribute.KeyValue, []sdktrace.Event) {
			return withUsage(attribute.StringSlice("genaiguard.tool_call.issued_ids", []string{id}),
				attribute.StringSlice("genaiguard.tool_call.issued_names", []string{"search"}))
		})},
		{name: "OpenAI", root: agentIn(quoted(
			`[{"message":{"role":"assistant","content":%q,"tool_calls":[{"id":%q,"type":"function","function":{"name":"search"}}]}}]`, messagesKey))},
		{name: "plainOfOtherNames", root: plainTrace().renamed("orders.Orders/Create")},
		{name: "Vertex", root: agentIn(quoted(
			`{"content":{"parts":[{"text":%q},{"function_call":{"id":%q,"name":"search"}}]}}`, "gcp.vertex.agent.llm_response"))},
		{name: "Vercel", root: agentIn(func(id string) ([]attribute.KeyValue, []sdktrace.Event) {
			return withUsage(attribute.Int("ai.usage.inputTokens", 100), attribute.Int("ai.usage.outputTokens", 10), str("ai.response.text", text),
				str("ai.response.toolCalls", `[{"toolCallId":"`+id+`","toolName":"search"}]`))
		})},
		{name: "OpenInference", root: agentIn(func(id string) ([]attribute.KeyValue, []sdktrace.Event) {
			const message = "llm.output_messages.0.message."
			return list(attribute.Int("llm.token_count.prompt", 100), attribute.Int("llm.token_count.completion", 10), str(message+"content", text),
				str(message+"tool_calls.0.tool_call.id", id), str(message+"tool_calls.0.tool_call.function.name", "search")), nil
		})},
		{name: "Strands", root: agentIn(func(id string) ([]attribute.KeyValue, []sdktrace.Event) {
			message := fmt.Sprintf(`[{"text":%q},{"type":"toolUse","name":"search","toolUseId":%q}]`, text, id)
			return usage(100, 10), []sdktrace.Event{{Name: "gen_ai.choice", Attributes: list(str("message", message))}}
		})},
	} {
		b.Run(w.name, func(b *testing.B) {
			compare(b, func(p trace.TracerProvider) func(int) { return serially(background, w.root, p.Tracer("bench")) }, w.opts...)
		})
	}
}

// BenchmarkEndWhileEvicting leaks one span for each that ends, with the table full.
func BenchmarkEndWhileEvicting(b *testing.B) {
	for _, guarded := range []bool{false, true} {
		b.Run(fmt.Sprint("guard=", guarded), func(b *testing.B) {
			var processor sdktrace.SpanProcessor = discard{}
			if guarded {
				processor = genaiguard.New(discard{})
			}
			provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(processor))
			tracer, ctx, attrs := provider.Tracer("bench"), context.Background(), append(usage(100, 10), operation("chat"))
			for range 110_000 {
				tracer.Start(ctx, "leak")
			}
			var starts, ends []time.Duration
			for b.Loop() {
				t0 := time.Now()
				parent, _ := tracer.Start(ctx, "leak")
				starts = append(starts, time.Since(t0))
				_, span := tracer.Start(parent, "chat model-a", trace.WithAttributes(attrs...))
				t0 = time.Now()
				span.End()
				ends = append(ends, time.Since(t0))
			}
			for name, times := range map[string][]time.Duration{"Start": starts, "End": ends} {
				slices.Sort(times)
				b.ReportMetric(float64(times[len(times)*99/100]), "p99-"+name+"-ns")
			}
			if err := provider.Shutdown(ctx); err != nil {
				b.Fatal(err)
			}
		})
	}
}

func BenchmarkAudit(b *testing.B) {
	run := func(calls int) (spans []genaiguard.Span) {
		recorder := tracetest.NewSpanRecorder()
		agentTrace(calls, true, replyOf(prose(4096))).run(background, sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder)).Tracer("bench"))
		for _, span := range recorder.Ended() {
			spans = append(spans, genaiguard.SpanOf(span))
		}
		return spans
	}
	files, err := recorded.Load("../testdata/recorded")
	if err != nil {
		b.Fatal(err)
	}
	var testdata []genaiguard.Span
	for _, file := range files {
		testdata = append(testdata, file.Spans...)
	}
	for _, input := range []struct {
		name  string
		spans []genaiguard.Span
	}{{"10spans4KB", run(3)}, {"100000spans4KB", run(33_333)}, {"recorded", testdata}} {
		b.Run(input.name, func(b *testing.B) {
			for b.Loop() {
				genaiguard.Audit(input.spans)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(input.spans)), "ns/span")
		})
	}
}
