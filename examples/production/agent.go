package main

import (
	"context"
	"encoding/json"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard/examples/internal/scripted"
)

const (
	operationName  = attribute.Key("gen_ai.operation.name")
	modelName      = "scripted"
	frameworkScope = "agent-framework"
)

// An agent is a tool loop, traced by hand, with its total on the agent span.
type agent struct {
	name     string
	tracer   trace.Tracer
	chat     modelCall
	toolName string
	tool     func(ctx context.Context, query string) (string, error)
}

type query struct {
	Query string `json:"query"`
}

type answer struct {
	Text  string          `json:"text"`
	Usage scripted.Tokens `json:"usage"`
}

func (a agent) run(ctx context.Context, question string) (answer, error) {
	ctx, span := startAgentSpan(ctx, a.tracer, a.name, trace.SpanKindInternal)
	defer span.End()

	var result answer
	history := []scripted.Message{{Role: "user", Content: textBlocks(question)}}
	for {
		reply, err := a.chat(ctx, scripted.MessagesRequest{
			Model: modelName, Tools: []scripted.Tool{{Name: a.toolName}}, Messages: history,
			System: "You are the " + a.name + " of a travel agency. Use your tool before you answer.",
		})
		if err != nil {
			return result, failed(span, err)
		}
		result.Usage = result.Usage.Plus(reply.Usage.Tokens())
		setUsage(span, result.Usage)

		toolResults := scripted.Message{Role: "user"}
		for _, block := range reply.Content {
			if block.Type != "tool_use" {
				result.Text += block.Text
				continue
			}
			toolResult, err := a.executeTool(ctx, block)
			if err != nil {
				return result, failed(span, err)
			}
			toolResults.Content = append(toolResults.Content, toolResult)
		}
		if len(toolResults.Content) == 0 {
			return result, nil
		}
		history = append(history, reply.Message, toolResults)
	}
}

func (a agent) executeTool(ctx context.Context, call scripted.Block) (scripted.Block, error) {
	ctx, span := a.tracer.Start(ctx, "execute_tool "+call.Name, trace.WithAttributes(
		operationName.String("execute_tool"),
		attribute.String("gen_ai.tool.name", call.Name),
		attribute.String("gen_ai.tool.call.id", call.ID),
	))
	defer span.End()

	var input query
	if err := json.Unmarshal(call.Input, &input); err != nil {
		return scripted.Block{}, failed(span, err)
	}
	output, err := a.tool(ctx, input.Query)
	if err != nil {
		return scripted.Block{}, failed(span, err)
	}
	return scripted.Block{Type: "tool_result", ToolUseID: call.ID, Content: textBlocks(output)}, nil
}

func textBlocks(text string) []scripted.Block {
	return []scripted.Block{{Type: "text", Text: text}}
}

func startAgentSpan(ctx context.Context, tracer trace.Tracer, name string, kind trace.SpanKind) (context.Context, trace.Span) {
	return tracer.Start(ctx, "invoke_agent "+name, trace.WithSpanKind(kind),
		trace.WithAttributes(operationName.String("invoke_agent"), attribute.String("gen_ai.agent.name", name)))
}

func setUsage(span trace.Span, usage scripted.Tokens) {
	span.SetAttributes(
		attribute.Int64("gen_ai.usage.input_tokens", usage.Input),
		attribute.Int64("gen_ai.usage.output_tokens", usage.Output),
		attribute.Int64("gen_ai.usage.cache_read.input_tokens", usage.CacheRead),
		attribute.Int64("gen_ai.usage.cache_creation.input_tokens", usage.CacheWrite),
	)
}

// failed marks the span, since the guard expects usage only of calls that succeeded, and returns err.
func failed(span trace.Span, err error) error {
	span.SetStatus(codes.Error, err.Error())
	return err
}
