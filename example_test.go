package genaiguard_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard"
)

// runAgent writes one call's usage twice, as many frameworks do.
func runAgent(provider trace.TracerProvider) {
	tracer, inputTokens := provider.Tracer("app"), trace.WithAttributes(attribute.Int("gen_ai.usage.input_tokens", 100))
	ctx, agent := tracer.Start(context.Background(), "invoke_agent planner", inputTokens)
	_, call := tracer.Start(ctx, "chat model-a", inputTokens)
	call.End()
	agent.End()
}

func Example() {
	exporter := tracetest.NewInMemoryExporter()
	guard := genaiguard.New(sdktrace.NewBatchSpanProcessor(exporter))
	tp := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(guard))

	runAgent(tp)
	if err := tp.ForceFlush(context.Background()); err != nil {
		log.Fatal(err)
	}
	for _, span := range exporter.GetSpans() {
		fmt.Println(span.Name, span.Attributes[0].Key, span.Attributes[0].Value)
	}
	// Output:
	// chat model-a gen_ai.usage.input_tokens 100
	// invoke_agent planner app.aggregate.usage.input_tokens 100
}

func ExampleWithMode() {
	guard := genaiguard.New(nil, genaiguard.WithMode(genaiguard.Strict))
	tp := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(guard))

	runAgent(tp)
	var violation genaiguard.Violation
	if errors.As(tp.Shutdown(context.Background()), &violation) {
		fmt.Println(violation.Rule, "on", violation.SpanName)
	}
	// Output: usage_double_counted on invoke_agent planner
}

func ExampleRecordToolCalls() {
	guard := genaiguard.New(nil, genaiguard.WithViolationHandler(func(v genaiguard.Violation) { fmt.Println(v.SpanName, v.Detail) }))
	tracer := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(guard)).Tracer("app")
	ctx, agent := tracer.Start(context.Background(), "invoke_agent planner")
	defer agent.End()

	callCtx, call := tracer.Start(ctx, "chat model-a", trace.WithAttributes(
		attribute.String("gen_ai.operation.name", "chat"), attribute.Int("gen_ai.usage.input_tokens", 100)))
	genaiguard.RecordToolCalls(callCtx, genaiguard.ToolCall{ID: "call_1", Name: "search"})
	call.End()

	_, tool := tracer.Start(ctx, "execute_tool search", trace.WithAttributes(
		attribute.String("gen_ai.tool.name", "search"), attribute.String("gen_ai.tool.call.id", "job-7")))
	tool.End()
	// Output: execute_tool search has the tool-call id "job-7", but the model asked for "search" as "call_1"
}

func ExampleAudit() {
	recorder := tracetest.NewSpanRecorder()
	runAgent(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder)))

	var spans []genaiguard.Span
	for _, span := range recorder.Ended() {
		spans = append(spans, genaiguard.SpanOf(span))
	}
	report := genaiguard.Audit(spans)
	fmt.Println(report.PlainSum)
	fmt.Println(report.Total())
	fmt.Println(report.Reconcile(genaiguard.Usage{InputTokens: 120}, 0.05))
	// Output:
	// 200 input and 0 output tokens
	// 100 input and 0 output tokens <nil>
	// genaiguard: the traces count 100 input and 0 output tokens, but 120 input and 0 output tokens were billed (tolerance 5%)
}
