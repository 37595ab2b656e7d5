package main

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"

	"github.com/cloudwego/eino/adk"
	"github.com/cloudwego/eino/callbacks"
	"github.com/cloudwego/eino/components"
	"github.com/cloudwego/eino/components/model"
	"github.com/cloudwego/eino/compose"
	"github.com/cloudwego/eino/schema"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard"
)

// tracingHandler makes a span of every node, since Eino writes none itself.
//
// It takes usage from the message that a node returns. A graph returns its last
// model's message, so that call's usage shows again on every graph above it.
type tracingHandler struct {
	tracer trace.Tracer
	open   sync.WaitGroup
}

var _ callbacks.Handler = (*tracingHandler)(nil)

// wait returns once every span has ended, which may be after the caller has read the whole answer.
func (h *tracingHandler) wait() { h.open.Wait() }

func (h *tracingHandler) OnStart(ctx context.Context, info *callbacks.RunInfo, _ callbacks.CallbackInput) context.Context {
	name, attributes := describe(ctx, info)
	h.open.Add(1)
	ctx, _ = h.tracer.Start(ctx, name, trace.WithAttributes(attributes...))
	return ctx
}

func (h *tracingHandler) OnStartWithStreamInput(ctx context.Context, info *callbacks.RunInfo, input *schema.StreamReader[callbacks.CallbackInput]) context.Context {
	input.Close()
	return h.OnStart(ctx, info, nil)
}

// OnEnd comes for an agent as soon as it has handed over its event iterator, while its work is still ahead.
func (h *tracingHandler) OnEnd(ctx context.Context, info *callbacks.RunInfo, output callbacks.CallbackOutput) context.Context {
	record(ctx, info, appendMessage(nil, output))
	h.end(ctx, nil)
	return ctx
}

// OnEndWithStreamOutput must not block the stream, so each span ends on a goroutine of its own.
func (h *tracingHandler) OnEndWithStreamOutput(ctx context.Context, info *callbacks.RunInfo, output *schema.StreamReader[callbacks.CallbackOutput]) context.Context {
	go func() {
		chunks, err := drain(output)
		record(ctx, info, chunks)
		h.end(ctx, err)
	}()
	return ctx
}

func (h *tracingHandler) OnError(ctx context.Context, _ *callbacks.RunInfo, err error) context.Context {
	h.end(ctx, err)
	return ctx
}

func (h *tracingHandler) end(ctx context.Context, err error) {
	defer h.open.Done()
	span := trace.SpanFromContext(ctx)
	if err != nil {
		span.SetStatus(codes.Error, err.Error())
	}
	span.End()
}

func describe(ctx context.Context, info *callbacks.RunInfo) (name string, attributes []attribute.KeyValue) {
	const operation = attribute.Key("gen_ai.operation.name")
	switch info.Component {
	case adk.ComponentOfAgent:
		return "invoke_agent " + info.Name, []attribute.KeyValue{
			operation.String("invoke_agent"),
			attribute.String("gen_ai.agent.name", info.Name),
		}
	case components.ComponentOfChatModel:
		return "chat", []attribute.KeyValue{operation.String("chat")}
	case components.ComponentOfTool:
		return "execute_tool " + info.Name, []attribute.KeyValue{
			operation.String("execute_tool"),
			attribute.String("gen_ai.tool.name", info.Name),
			attribute.String("gen_ai.tool.call.id", compose.GetToolCallID(ctx)),
		}
	default:
		return strings.TrimSpace(string(info.Component) + " " + info.Name), nil
	}
}

func drain(stream *schema.StreamReader[callbacks.CallbackOutput]) (chunks []*schema.Message, err error) {
	defer stream.Close()
	for {
		output, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return chunks, nil
		}
		if err != nil {
			return chunks, err
		}
		chunks = appendMessage(chunks, output)
	}
}

func appendMessage(chunks []*schema.Message, output callbacks.CallbackOutput) []*schema.Message {
	if out := model.ConvCallbackOutput(output); out != nil && out.Message != nil {
		return append(chunks, out.Message)
	}
	return chunks
}

// record writes a node's message on the span in ctx. It avoids schema.ConcatMessages,
// which reads the chunks' Extra field while the agent is writing it.
func record(ctx context.Context, info *callbacks.RunInfo, chunks []*schema.Message) {
	// A lambda may hand on a model's message, and so repeat the usage beside the model's span.
	if info.Component == compose.ComponentOfLambda {
		return
	}
	var calls []genaiguard.ToolCall
	for _, chunk := range chunks {
		if meta := chunk.ResponseMeta; meta != nil && meta.Usage != nil {
			trace.SpanFromContext(ctx).SetAttributes(
				attribute.Int("gen_ai.usage.input_tokens", meta.Usage.PromptTokens),
				attribute.Int("gen_ai.usage.output_tokens", meta.Usage.CompletionTokens),
			)
		}
		for _, call := range chunk.ToolCalls {
			if call.Function.Name != "" { // A call's later chunks hold only arguments.
				calls = append(calls, genaiguard.ToolCall{ID: call.ID, Name: call.Function.Name})
			}
		}
	}
	if info.Component == components.ComponentOfChatModel {
		genaiguard.RecordToolCalls(ctx, calls...)
	}
}
