// Package scripted is a model on loopback that keeps its own bill, so that the
// examples can compare a trace with something that owes nothing to the trace.
//
// The script is always the same: ask for every tool on offer, and answer once
// the results are in. A system prompt is written to a cache once, and then read.
package scripted

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
)

// APIKey is the only key that the model accepts, as a bearer token.
const APIKey = "scripted-key"

const (
	answer        = "Take an umbrella to Lisbon."
	toolArguments = `{"query":"weather in Lisbon"}`
	bytesPerToken = 4
)

// Bill is what the model charged, and the tool call ids it issued, in sorted order.
type Bill struct {
	Tokens
	ToolCallIDs []string
}

// Tokens counts as the GenAI conventions do: input includes the cache.
type Tokens struct {
	Input, Output, CacheRead, CacheWrite int64
}

// Plus returns the sum of each count.
func (t Tokens) Plus(more Tokens) Tokens {
	return Tokens{t.Input + more.Input, t.Output + more.Output, t.CacheRead + more.CacheRead, t.CacheWrite + more.CacheWrite}
}

// Model serves Anthropic's Messages API and OpenAI's streamed Chat Completions.
type Model struct {
	*httptest.Server

	mu      sync.Mutex
	replies int
	cached  []string
	bill    Bill
}

// Start starts a model. The caller must Close it.
func Start() *Model {
	m := &Model{}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/messages", m.serveMessages)
	mux.HandleFunc("POST /v1/chat/completions", m.serveChatCompletions)
	m.Server = httptest.NewServer(mux)
	return m
}

// TakeBill returns the bill so far and starts a new one.
func (m *Model) TakeBill() Bill {
	m.mu.Lock()
	defer m.mu.Unlock()
	bill := m.bill
	m.bill = Bill{}
	return bill
}

type toolCall struct{ id, name string }

// A reply has either tool calls or text.
type reply struct {
	id        string
	toolCalls []toolCall
	text      string
	cost      Tokens
}

// charge makes the next reply and puts it on the bill.
func (m *Model) charge(requestBytes int, systemPrompt string, tools []string, hasToolResults bool) reply {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.replies++
	r := reply{id: fmt.Sprintf("reply_%06d", m.replies), cost: Tokens{Input: tokens(requestBytes)}}
	if slices.Contains(m.cached, systemPrompt) {
		r.cost.CacheRead = tokens(len(systemPrompt))
	} else {
		r.cost.CacheWrite, m.cached = tokens(len(systemPrompt)), append(m.cached, systemPrompt)
	}
	if hasToolResults || len(tools) == 0 {
		r.text, r.cost.Output = answer, tokens(len(answer))
	} else {
		for i, name := range tools {
			call := toolCall{id: fmt.Sprintf("call_%06d_%02d", m.replies, i), name: name}
			r.toolCalls = append(r.toolCalls, call)
			r.cost.Output += tokens(len(name) + len(toolArguments))
			m.bill.ToolCallIDs = append(m.bill.ToolCallIDs, call.id)
		}
	}
	m.bill.Tokens = m.bill.Plus(r.cost)
	return r
}

func tokens(bytes int) int64 { return int64(bytes / bytesPerToken) }

// accept decodes a request that came with the right key, and returns its size.
// Otherwise it writes the refusal.
func accept[Request any](w http.ResponseWriter, r *http.Request) (request Request, size int, ok bool) {
	if r.Header.Get("Authorization") != "Bearer "+APIKey {
		http.Error(w, "wrong API key", http.StatusUnauthorized)
		return request, 0, false
	}
	body, err := io.ReadAll(r.Body)
	if err == nil {
		err = json.Unmarshal(body, &request)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
	}
	return request, len(body), err == nil
}
