package spanfacts

import "slices"

// Spring AI 1.x runs a tool loop inside one request to its model, and each call of
// that loop reports the total so far. Version 2, which needs Spring Boot 4, does not.
var (
	runningTotals = Dialect{Scope: "org.springframework.", BelowVersion: "4"}
	// runningTotalProviders are the models that are known to. Others, such as MiniMax's, do not.
	runningTotalProviders = keys("openai openai_sdk azure-openai anthropic bedrock_converse deepseek google_genai vertex_ai mistral_ai ollama")
)

// IsToolLoop reports whether a span with this name stands for one tool loop, given
// that the calls right beneath it may report running totals.
func IsToolLoop(name string) bool { return name == "call" }

func mayBeRunningTotal(scope Scope, provider string) bool {
	return runningTotals.appliesTo(scope) && slices.Contains(runningTotalProviders, provider)
}
