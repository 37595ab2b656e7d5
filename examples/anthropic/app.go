package main

import (
	"context"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/toolrunner"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
)

const modelName = "scripted"

// travelApp knows nothing of the guard. It puts usage on its agent and chat
// spans, as the GenAI conventions recommend, and so repeats what the SDK reports.
type travelApp struct {
	client anthropic.Client
	tracer trace.Tracer
}

// plan has an agent, which may delegate to a researcher, answer the question, and then shortens the answer.
func (a travelApp) plan(ctx context.Context, question string) (string, error) {
	ctx, span := a.tracer.Start(ctx, "plan trip")
	defer span.End()

	research, err := newTool("research", "Asks the researcher.", a.research)
	if err != nil {
		return "", err
	}
	answer, err := a.runAgent(ctx, "planner", question, research)
	if err != nil {
		return "", err
	}
	return a.chat(ctx, "Shorten this: "+answer)
}

func (a travelApp) research(ctx context.Context, question string) (string, error) {
	forecast, err := newTool("forecast", "Looks up the weather.", func(context.Context, string) (string, error) {
		return "Rain all week.", nil
	})
	if err != nil {
		return "", err
	}
	return a.runAgent(ctx, "researcher", question, forecast)
}

// runAgent runs the SDK's tool runner under an agent span that carries the total of its turns.
func (a travelApp) runAgent(ctx context.Context, name, prompt string, tools ...anthropic.BetaTool) (string, error) {
	ctx, span := a.tracer.Start(ctx, "invoke_agent "+name, trace.WithAttributes(
		attribute.String("gen_ai.operation.name", "invoke_agent"),
		attribute.String("gen_ai.agent.name", name),
	))
	defer span.End()

	runner := a.client.Beta.Messages.NewToolRunner(tools, anthropic.BetaToolRunnerParams{BetaMessageNewParams: request(prompt)})
	var total anthropic.BetaUsage
	for reply, err := range runner.All(ctx) {
		if err != nil {
			return "", err
		}
		total.InputTokens += reply.Usage.InputTokens
		total.OutputTokens += reply.Usage.OutputTokens
		setUsage(span, total)
	}
	return text(runner.LastMessage()), nil
}

// chat makes one call under a chat span of the application's own.
func (a travelApp) chat(ctx context.Context, prompt string) (string, error) {
	ctx, span := a.tracer.Start(ctx, "chat "+modelName, trace.WithAttributes(
		attribute.String("gen_ai.operation.name", "chat"),
		attribute.String("gen_ai.request.model", modelName),
	))
	defer span.End()

	reply, err := a.client.Beta.Messages.New(ctx, request(prompt))
	if err != nil {
		return "", err
	}
	setUsage(span, reply.Usage)
	return text(reply), nil
}

func setUsage(span trace.Span, usage anthropic.BetaUsage) {
	span.SetAttributes(
		attribute.Int64("gen_ai.usage.input_tokens", usage.InputTokens),
		attribute.Int64("gen_ai.usage.output_tokens", usage.OutputTokens),
	)
}

func request(prompt string) anthropic.BetaMessageNewParams {
	return anthropic.BetaMessageNewParams{
		Model:     modelName,
		MaxTokens: 1024,
		Messages:  []anthropic.BetaMessageParam{anthropic.NewBetaUserMessage(anthropic.NewBetaTextBlock(prompt))},
	}
}

func text(reply *anthropic.BetaMessage) (joined string) {
	for _, block := range reply.Content {
		joined += block.Text
	}
	return joined
}

type toolInput struct {
	Query string `json:"query"`
}

func newTool(name, description string, answer func(context.Context, string) (string, error)) (anthropic.BetaTool, error) {
	return toolrunner.NewBetaToolFromJSONSchema(name, description,
		func(ctx context.Context, input toolInput) (anthropic.BetaToolResultBlockParamContentUnion, error) {
			result, err := answer(ctx, input.Query)
			return anthropic.BetaToolResultBlockParamContentUnion{OfText: &anthropic.BetaTextBlockParam{Text: result}}, err
		})
}
