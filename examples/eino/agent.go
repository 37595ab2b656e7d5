package main

import (
	"context"

	"github.com/cloudwego/eino-ext/components/model/openai"
	"github.com/cloudwego/eino/adk"
	"github.com/cloudwego/eino/callbacks"
	"github.com/cloudwego/eino/components/tool"
	"github.com/cloudwego/eino/components/tool/utils"
	"github.com/cloudwego/eino/compose"

	"github.com/genaiguard/genaiguard/examples/internal/scripted"
)

type forecastInput struct {
	Query string `json:"query"`
}

// newRunner builds a streaming agent with one tool.
func newRunner(ctx context.Context, model *scripted.Model) (*adk.Runner, error) {
	chatModel, err := openai.NewChatModel(ctx, &openai.ChatModelConfig{
		Model:      "scripted",
		BaseURL:    model.URL + "/v1",
		HTTPClient: model.Client(),
		APIKey:     scripted.APIKey,
	})
	if err != nil {
		return nil, err
	}
	forecast, err := utils.InferTool("forecast", "Looks up the weather.", func(context.Context, forecastInput) (string, error) {
		return "Rain all week.", nil
	})
	if err != nil {
		return nil, err
	}
	agent, err := adk.NewChatModelAgent(ctx, &adk.ChatModelAgentConfig{
		Name:        "planner",
		Description: "Plans trips.",
		Model:       chatModel,
		ToolsConfig: adk.ToolsConfig{ToolsNodeConfig: compose.ToolsNodeConfig{Tools: []tool.BaseTool{forecast}}},
	})
	if err != nil {
		return nil, err
	}
	return adk.NewRunner(ctx, adk.RunnerConfig{Agent: agent, EnableStreaming: true}), nil
}

// ask puts one question and reads every stream to its end.
func ask(ctx context.Context, runner *adk.Runner, handler callbacks.Handler, question string) error {
	events := runner.Query(ctx, question, adk.WithCallbacks(handler))
	for event, ok := events.Next(); ok; event, ok = events.Next() {
		if event.Err != nil {
			return event.Err
		}
		if _, _, err := adk.GetMessage(event); err != nil {
			return err
		}
	}
	return nil
}
