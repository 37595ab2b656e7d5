package scripted

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
)

type chatRequest struct {
	Tools []struct {
		Function Tool `json:"function"`
	} `json:"tools"`
	Messages []chatMessage `json:"messages"`
}

type chatMessage struct {
	Role string `json:"role"`
}

// serveChatCompletions streams a reply word by word. As with OpenAI, usage comes in a last chunk of its own.
func (m *Model) serveChatCompletions(w http.ResponseWriter, r *http.Request) {
	request, size, ok := accept[chatRequest](w, r)
	if !ok {
		return
	}
	var tools []string
	for _, tool := range request.Tools {
		tools = append(tools, tool.Function.Name)
	}
	reply := m.charge(size, "", tools, slices.Contains(request.Messages, chatMessage{Role: "tool"}))

	// The script's strings are printable ASCII, for which %q writes JSON.
	w.Header().Set("Content-Type", "text/event-stream")
	sendChunk := func(fields string) {
		fmt.Fprintf(w, `data: {"id":%q,"object":"chat.completion.chunk",%s}`+"\n\n", reply.id, fields)
		_ = http.NewResponseController(w).Flush() // The client reports a broken connection.
	}
	sendDelta := func(fields string) {
		sendChunk(`"choices":[{"index":0,"delta":{"role":"assistant",` + fields + `}}]`)
	}
	finishReason := "stop"
	for i, call := range reply.toolCalls {
		finishReason = "tool_calls"
		sendDelta(fmt.Sprintf(`"tool_calls":[{"index":%d,"id":%q,"type":"function","function":{"name":%q,"arguments":%q}}]`,
			i, call.id, call.name, toolArguments))
	}
	for word := range strings.SplitAfterSeq(reply.text, " ") {
		sendDelta(fmt.Sprintf(`"content":%q`, word))
	}
	sendChunk(fmt.Sprintf(`"choices":[{"index":0,"delta":{},"finish_reason":%q}]`, finishReason))
	sendChunk(fmt.Sprintf(`"choices":[],"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d}`,
		reply.cost.Input, reply.cost.Output, reply.cost.Input+reply.cost.Output))
	fmt.Fprint(w, "data: [DONE]\n\n")
}
