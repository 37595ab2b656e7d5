package main

import (
	"context"
	"fmt"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard"
)

// app is a small agent system with the faults that real frameworks have.
type app struct {
	tracer trace.Tracer
	bill   genaiguard.Usage // what the scripted model has charged
}

func (a *app) start(ctx context.Context, operation, subject string) (context.Context, trace.Span) {
	return a.tracer.Start(ctx, operation+" "+subject, trace.WithAttributes(attribute.String("gen_ai.operation.name", operation)))
}

func recordUsage(span trace.Span, input, output int64) {
	span.SetAttributes(attribute.Int64("gen_ai.usage.input_tokens", input), attribute.Int64("gen_ai.usage.output_tokens", output))
}

// callModel stands for one request to a provider, which may ask for tools.
func (a *app) callModel(ctx context.Context, input, output int64, requests ...genaiguard.ToolCall) {
	ctx, span := a.start(ctx, "chat", "scripted-model")
	defer span.End()
	a.bill.InputTokens += input
	a.bill.OutputTokens += output
	recordUsage(span, input, output)
	genaiguard.RecordToolCalls(ctx, requests...)
}

// rollUp runs work and then writes on span all that it was billed: the first fault.
func (a *app) rollUp(span trace.Span, work func()) {
	defer span.End()
	before := a.bill
	work()
	recordUsage(span, a.bill.InputTokens-before.InputTokens, a.bill.OutputTokens-before.OutputTokens)
}

func (a *app) startTool(ctx context.Context, name, id string) (context.Context, trace.Span) {
	ctx, span := a.start(ctx, "execute_tool", name)
	span.SetAttributes(attribute.String("gen_ai.tool.name", name), attribute.String("gen_ai.tool.call.id", id))
	return ctx, span
}

func (a *app) planner(ctx context.Context) {
	ctx, span := a.start(ctx, "invoke_agent", "planner")
	a.rollUp(span, func() {
		research, booking := genaiguard.ToolCall{ID: "call_1", Name: "research"}, genaiguard.ToolCall{ID: "call_2", Name: "book_hotel"}
		a.callModel(ctx, 900, 80, research, booking)

		toolCtx, tool := a.startTool(ctx, research.Name, research.ID)
		a.rollUp(tool, func() { a.researcher(toolCtx) })

		a.worker(ctx, booking.Name, 4711)
		a.callModel(ctx, 1400, 120)
	})
}

func (a *app) researcher(ctx context.Context) {
	ctx, span := a.start(ctx, "invoke_agent", "researcher")
	a.rollUp(span, func() { a.callModel(ctx, 2500, 300) })
}

// worker is never told the model's id, so it uses its job number: the second fault.
func (a *app) worker(ctx context.Context, tool string, job int) {
	_, span := a.startTool(ctx, tool, fmt.Sprint("job-", job))
	span.End()
}
