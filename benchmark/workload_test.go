package benchmark

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard"
)

const (
	toolIDKey     = "gen_ai.tool.call.id"
	messagesKey   = "gen_ai.output.messages"
	responseIDKey = "gen_ai.response.id"
)

var background = context.Background()

func usage(in, out int64) []attribute.KeyValue {
	return list(attribute.Int64("gen_ai.usage.input_tokens", in), attribute.Int64("gen_ai.usage.output_tokens", out))
}

func operation(name string) attribute.KeyValue {
	return attribute.String("gen_ai.operation.name", name)
}

func reply(text, tool, id string) string {
	return fmt.Sprintf(`[{"role":"assistant","parts":[{"type":"text","content":%q},`+
		`{"type":"tool_call","id":%q,"name":%q,"arguments":{"city":"Lisbon"}}]}]`, text, id, tool)
}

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
	if i := slices.IndexFunc(s.end, func(kv attribute.KeyValue) bool { return kv.Key == responseIDKey }); i >= 0 {
		// A real reply has an id of its own, and one that came again would be a replay.
		s.end[i].Value = attribute.StringValue("resp_0123456789" + strconv.FormatUint(rand.Uint64(), 36))
	}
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

// renamed gives every span of a trace one name.
func (s *step) renamed(name string) *step {
	s.name = name
	for _, child := range s.children {
		child.renamed(name)
	}
	return s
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
		call.end = append(call.end, attribute.String(responseIDKey, ""))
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

func serially(ctx context.Context, root *step, tracer trace.Tracer) func(int) {
	return func(n int) {
		for range n {
			root.run(ctx, tracer)
		}
	}
}

// inParallel gives each goroutine a trace of its own.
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
