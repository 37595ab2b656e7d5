package genaiguard_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/internal/recorded"
)

type discard struct{}

func (discard) OnStart(context.Context, sdktrace.ReadWriteSpan) {}
func (discard) OnEnd(sdktrace.ReadOnlySpan)                     {}
func (discard) ForceFlush(context.Context) error                { return nil }
func (discard) Shutdown(context.Context) error                  { return nil }

// step is a span as instrumentation writes it: what is known at the start, and
// the results at the end.
type step struct {
	name     string
	start    []trace.SpanStartOption
	end      []attribute.KeyValue
	events   []sdktrace.Event
	children []*step
}

func newStep(name string, start []attribute.KeyValue, end []attribute.KeyValue, children ...*step) *step {
	return &step{name: name, start: []trace.SpanStartOption{trace.WithAttributes(start...)}, end: end, children: children}
}

func (s *step) run(ctx context.Context, tracer trace.Tracer) {
	ctx, span := tracer.Start(ctx, s.name, s.start...)
	for _, child := range s.children {
		child.run(ctx, tracer)
	}
	s.finish(span)
}

func (s *step) finish(span trace.Span) {
	span.SetAttributes(s.end...)
	for _, event := range s.events {
		span.AddEvent(event.Name, trace.WithAttributes(event.Attributes...))
	}
	span.End()
}

func list(attrs ...attribute.KeyValue) []attribute.KeyValue { return attrs }

func httpStep(children ...*step) *step {
	return newStep("POST /v1/orders",
		list(attribute.String("http.request.method", "POST"), attribute.String("url.path", "/v1/orders"), attribute.String("server.address", "orders")),
		list(attribute.Int("http.response.status_code", 200)), children...)
}

func plainTrace() *step {
	branch := func() *step { return httpStep(httpStep(), httpStep()) }
	return httpStep(branch(), branch(), branch())
}

// dialect returns the closing attributes and events of a model call that asks for id.
type dialect func(id string) ([]attribute.KeyValue, []sdktrace.Event)

// agentTrace is an agent over model calls, each with an HTTP child and a tool span.
func agentTrace(calls int, repeatsUsage bool, closing dialect) *step {
	root := newStep("invoke_agent planner", list(operation("invoke_agent"), attribute.String("gen_ai.agent.name", "planner")), nil)
	if repeatsUsage {
		root.end = usage(100*int64(calls), 10*int64(calls))
	}
	for range calls {
		id := fmt.Sprintf("call_Qx%020d", rand.Uint64())
		call := newStep("chat model-a",
			list(operation("chat"), attribute.String("gen_ai.provider.name", "openai"), attribute.String("gen_ai.request.model", "model-a")),
			nil, httpStep())
		call.end, call.events = closing(id)
		call.end = append(call.end, attribute.String("gen_ai.response.id", "resp_"+id))
		root.children = append(root.children, call, newStep("execute_tool search",
			list(operation("execute_tool"), attribute.String("gen_ai.tool.name", "search"), attribute.String(toolIDKey, id)), nil))
	}
	return root
}

func prose(bytes int) string {
	const sample = "The forecast for Lisbon is mild, with a \"light\" breeze from the west; pack a coat (just in case).\n"
	return strings.Repeat(sample, bytes/len(sample)+1)[:bytes]
}

func withUsage(attrs ...attribute.KeyValue) ([]attribute.KeyValue, []sdktrace.Event) {
	return append(usage(100, 10), attrs...), nil
}

func noContent(string) ([]attribute.KeyValue, []sdktrace.Event) { return withUsage() }

func replyOf(text string) dialect {
	return func(id string) ([]attribute.KeyValue, []sdktrace.Event) {
		return withUsage(attribute.String(messagesKey, reply(text, "search", id)))
	}
}

type workload struct {
	name string
	root *step
	opts []genaiguard.Option
}

func goalWorkloads() []workload {
	return []workload{
		{name: "plain", root: plainTrace()},
		{name: "agent", root: agentTrace(3, true, noContent)},
		{name: "agent4KB", root: agentTrace(3, true, replyOf(prose(4096)))},
	}
}

// compare alternates short turns without and with the guard, so that both meet
// the same machine, and reports the ratio of the time and the extra allocations.
// Setup returns a function that runs n traces.
func compare(b *testing.B, guard sdktrace.SpanProcessor, setup func(trace.TracerProvider) func(n int)) {
	var runs [2]func(int)
	for i, processor := range []sdktrace.SpanProcessor{discard{}, guard} {
		provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(processor))
		b.Cleanup(func() { _ = provider.Shutdown(context.Background()) })
		runs[i] = setup(provider)
		runs[i](turn)
	}
	var elapsed, allocations [2]float64
	var before, after runtime.MemStats
	traces := 0.0
	random := rand.New(rand.NewPCG(1, 2)) // in a fixed order, collections can keep falling on one side
	for b.Loop() {
		for _, i := range random.Perm(len(runs)) {
			runtime.ReadMemStats(&before)
			start := time.Now()
			runs[i](turn)
			elapsed[i] += float64(time.Since(start))
			runtime.ReadMemStats(&after)
			allocations[i] += float64(after.Mallocs - before.Mallocs)
		}
		traces += turn
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(elapsed[0]/traces, "bare-ns/trace")
	b.ReportMetric(elapsed[1]/elapsed[0], "x-bare")
	b.ReportMetric(max(allocations[1]-allocations[0], 0)/traces, "extra-allocs/trace")
}

const turn = 1000

func serially(ctx context.Context, root *step, tracer trace.Tracer) func(int) {
	return func(n int) {
		for range n {
			root.run(ctx, tracer)
		}
	}
}

// inParallel gives each goroutine a trace with ids of its own: calls that overlap
// under one response id would be twins.
func inParallel(ctx context.Context, build func() *step, tracer trace.Tracer) func(int) {
	var runs [8]func(int)
	for i := range runs {
		runs[i] = serially(ctx, build(), tracer)
	}
	return func(n int) {
		var wg sync.WaitGroup
		for _, run := range runs {
			wg.Go(func() { run(n / len(runs)) })
		}
		wg.Wait()
	}
}

func BenchmarkGoal(b *testing.B) {
	ctx := context.Background()
	settings := []struct {
		name  string
		setup func(func() *step, trace.Tracer) func(int)
	}{
		{"serial", func(build func() *step, tracer trace.Tracer) func(int) { return serially(ctx, build(), tracer) }},
		{"parallel", func(build func() *step, tracer trace.Tracer) func(int) { return inParallel(ctx, build, tracer) }},
		{"10000live", func(build func() *step, tracer trace.Tracer) func(int) {
			for range 10_000 {
				tracer.Start(ctx, "invoke_agent idle")
			}
			return serially(ctx, build(), tracer)
		}},
		{"10000interleaved", func(build func() *step, tracer trace.Tracer) func(int) { return interleaved(build(), tracer) }},
		{"shared", func(build func() *step, tracer trace.Tracer) func(int) {
			shared, _ := tracer.Start(ctx, "batch job")
			return inParallel(shared, build, tracer)
		}},
	}
	for _, setting := range settings {
		for i, w := range goalWorkloads() {
			b.Run(setting.name+"/"+w.name, func(b *testing.B) {
				build := func() *step { return goalWorkloads()[i].root }
				compare(b, genaiguard.New(discard{}), func(p trace.TracerProvider) func(int) { return setting.setup(build, p.Tracer("bench")) })
			})
		}
	}
}

// interleaved advances 10,000 live traces in turn, by one child of the root each.
func interleaved(root *step, tracer trace.Tracer) func(int) {
	type progress struct {
		ctx  context.Context
		next int
	}
	live, cursor := make([]progress, 10_000), 0
	advance := func(p *progress) (finished bool) {
		if p.ctx == nil {
			p.ctx, _ = tracer.Start(context.Background(), root.name, root.start...)
		}
		root.children[p.next].run(p.ctx, tracer)
		if p.next++; p.next < len(root.children) {
			return false
		}
		span := trace.SpanFromContext(p.ctx)
		span.SetAttributes(root.end...)
		span.End()
		*p = progress{}
		return true
	}
	for i := range live {
		for range i % len(root.children) {
			advance(&live[i])
		}
	}
	run := func(n int) {
		for ; n > 0; cursor = (cursor + 1) % len(live) {
			if advance(&live[cursor]) {
				n--
			}
		}
	}
	run(2 * len(live)) // until it is steady
	return run
}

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
			compare(b, genaiguard.New(discard{}, w.opts...), func(p trace.TracerProvider) func(int) { return serially(background, w.root, p.Tracer("bench")) })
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
			must(b, provider.Shutdown(ctx))
		})
	}
}

func BenchmarkAudit(b *testing.B) {
	run := func(calls int) *tree {
		root := agent("a").uses(100*int64(calls), 10*int64(calls))
		for i := range calls {
			id := fmt.Sprint("call_", i)
			root.children = append(root.children,
				chat("c", plain("http")).uses(100, 10).set(messagesKey, reply(prose(4096), "search", id)), tool("t").runs("search", id))
		}
		return root
	}
	var testdata []genaiguard.Span
	files, err := recorded.Load("testdata/recorded")
	must(b, err)
	for _, file := range files {
		testdata = append(testdata, file.Spans...)
	}
	for _, input := range []struct {
		name  string
		spans []genaiguard.Span
	}{{"10spans4KB", run(3).spans()}, {"100000spans4KB", run(33_333).spans()}, {"recorded", testdata}} {
		b.Run(input.name, func(b *testing.B) {
			for b.Loop() {
				genaiguard.Audit(input.spans)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(input.spans)), "ns/span")
		})
	}
}
