package scripted

import (
	"encoding/json"
	"net/http"
	"slices"
)

// MessagesRequest is the part of a Messages API request that the model reads.
type MessagesRequest struct {
	Model    string    `json:"model"`
	System   string    `json:"system,omitempty"`
	Tools    []Tool    `json:"tools,omitempty"`
	Messages []Message `json:"messages"`
}

// Tool is a tool on offer.
type Tool struct {
	Name string `json:"name"`
}

// Message is one turn of a conversation.
type Message struct {
	Role    string  `json:"role"`
	Content []Block `json:"content"`
}

// Block is a text, tool_use or tool_result block.
type Block struct {
	Type      string          `json:"type"`
	Text      string          `json:"text,omitempty"`
	ID        string          `json:"id,omitempty"`
	Name      string          `json:"name,omitempty"`
	Input     json.RawMessage `json:"input,omitempty"`
	ToolUseID string          `json:"tool_use_id,omitempty"`
	Content   []Block         `json:"content,omitempty"`
}

// MessagesResponse is a Messages API reply.
type MessagesResponse struct {
	Message
	ID         string `json:"id"`
	Type       string `json:"type"`
	Model      string `json:"model"`
	StopReason string `json:"stop_reason"`
	Usage      Usage  `json:"usage"`
}

// Usage is what one reply cost. As in Anthropic's API, its input leaves out the cache.
type Usage struct {
	InputTokens      int64 `json:"input_tokens"`
	OutputTokens     int64 `json:"output_tokens"`
	CacheReadTokens  int64 `json:"cache_read_input_tokens,omitempty"`
	CacheWriteTokens int64 `json:"cache_creation_input_tokens,omitempty"`
}

// Tokens returns the usage with the cache in its input.
func (u Usage) Tokens() Tokens {
	return Tokens{u.InputTokens + u.CacheReadTokens + u.CacheWriteTokens, u.OutputTokens, u.CacheReadTokens, u.CacheWriteTokens}
}

func usageOf(t Tokens) Usage {
	return Usage{t.Input - t.CacheRead - t.CacheWrite, t.Output, t.CacheRead, t.CacheWrite}
}

func (m *Model) serveMessages(w http.ResponseWriter, r *http.Request) {
	request, size, ok := accept[MessagesRequest](w, r)
	if !ok {
		return
	}
	var tools []string
	for _, tool := range request.Tools {
		tools = append(tools, tool.Name)
	}
	reply := m.charge(size, request.System, tools, slices.ContainsFunc(request.Messages, Message.hasToolResult))

	response := MessagesResponse{
		ID: reply.id, Type: "message", Model: request.Model, StopReason: "tool_use",
		Message: Message{Role: "assistant"},
		Usage:   usageOf(reply.cost),
	}
	for _, call := range reply.toolCalls {
		response.Content = append(response.Content,
			Block{Type: "tool_use", ID: call.id, Name: call.name, Input: json.RawMessage(toolArguments)})
	}
	if reply.text != "" {
		response.StopReason, response.Content = "end_turn", []Block{{Type: "text", Text: reply.text}}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(response) // The client reports a broken connection.
}

func (m Message) hasToolResult() bool {
	return slices.ContainsFunc(m.Content, func(b Block) bool { return b.Type == "tool_result" })
}
