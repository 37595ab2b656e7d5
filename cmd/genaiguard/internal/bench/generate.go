//go:build linux

package main

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/cmd/genaiguard/internal/tracefile"
)

// A workload is a kind of file. Each line is one agent run: a request, an agent that repeats its
// children's usage, two model calls and the tool call between them.
type workload struct {
	name string
	// promptBytes is the mean length of a prompt; a reply has a quarter of it. Zero turns content capture off.
	promptBytes int
}

var workloads = []workload{{"long-messages", 16_000}, {"messages", 3_000}, {"short-messages", 600}, {"no-content", 0}}

type generator struct {
	workload
	random *rand.Rand
	prose  string
	clock  pcommon.Timestamp
	spans  int
	billed genaiguard.Usage
}

func newGenerator(w workload) *generator {
	g := &generator{workload: w, random: rand.New(rand.NewPCG(1, 2)), clock: 1.7e18}
	words := strings.Fields(`the order was shipped on Monday and should arrive within three working days please check
		your account for a tracking number or reply if anything is missing refund invoice "priority" café`)
	var prose strings.Builder
	for prose.Len() < 1<<20 {
		prose.WriteString(words[g.random.IntN(len(words))])
		prose.WriteByte(" \n"[g.random.IntN(16)/15])
	}
	g.prose = prose.String()
	return g
}

func (g *generator) writeFile(path string, size int64) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(file, 1<<20)
	var line strings.Builder
	for written := int64(0); written < size && err == nil; written += int64(line.Len()) {
		line.Reset()
		if err = tracefile.WriteJSON(&line, g.run()); err == nil {
			_, err = out.WriteString(line.String())
		}
	}
	return errors.Join(err, out.Flush(), file.Sync(), file.Close())
}

func (g *generator) run() ptrace.Traces {
	traces := ptrace.NewTraces()
	resource := traces.ResourceSpans().AppendEmpty()
	resource.Resource().Attributes().PutStr("service.name", "support-agent")
	scope := resource.ScopeSpans().AppendEmpty()
	scope.Scope().SetName("example.agent")

	var traceID pcommon.TraceID
	binary.BigEndian.PutUint64(traceID[:], g.random.Uint64())
	add := func(name string, id, parent byte, start, end pcommon.Timestamp) pcommon.Map {
		g.spans++
		span := scope.Spans().AppendEmpty()
		span.SetTraceID(traceID)
		span.SetSpanID(pcommon.SpanID{id})
		span.SetParentSpanID(pcommon.SpanID{parent})
		span.SetName(name)
		span.SetStartTimestamp(g.clock + start*1e6)
		span.SetEndTimestamp(g.clock + end*1e6)
		return span.Attributes()
	}
	callID := fmt.Sprintf("call_%016x", g.random.Uint64())
	first := g.chat(add("chat large-model", 3, 2, 2, 3), part{Type: "tool_call", ID: callID, Name: "find_order"})
	tool := add("execute_tool find_order", 4, 2, 4, 5)
	tool.PutStr("gen_ai.operation.name", "execute_tool")
	tool.PutStr("gen_ai.tool.name", "find_order")
	tool.PutStr("gen_ai.tool.call.id", callID)
	second := g.chat(add("chat large-model", 5, 2, 6, 7))
	agent := add("invoke_agent support", 2, 1, 1, 8)
	agent.PutStr("gen_ai.operation.name", "invoke_agent")
	agent.PutStr("gen_ai.agent.name", "support")
	putUsage(agent, genaiguard.Usage{InputTokens: first.InputTokens + second.InputTokens, OutputTokens: first.OutputTokens + second.OutputTokens})
	request := add("POST /chat", 1, 0, 0, 9)
	request.PutInt("http.response.status_code", 200)
	request.PutStr("tenant.id", fmt.Sprint("tenant-", g.random.IntN(100)))
	g.clock += 1e7
	return traces
}

type part struct {
	Type    string `json:"type"`
	Content string `json:"content,omitempty"`
	ID      string `json:"id,omitempty"`
	Name    string `json:"name,omitempty"`
}

func (g *generator) chat(span pcommon.Map, toolCalls ...part) genaiguard.Usage {
	usage := genaiguard.Usage{InputTokens: 100 + g.random.Int64N(4000), OutputTokens: 10 + g.random.Int64N(500)}
	g.billed.InputTokens += usage.InputTokens
	g.billed.OutputTokens += usage.OutputTokens
	span.PutStr("gen_ai.operation.name", "chat")
	span.PutStr("gen_ai.request.model", "large-model")
	span.PutStr("gen_ai.response.id", fmt.Sprintf("resp_%016x", g.random.Uint64()))
	putUsage(span, usage)
	if g.promptBytes > 0 {
		span.PutStr("gen_ai.input.messages", messages("user", []part{g.text(g.promptBytes)}))
		span.PutStr("gen_ai.output.messages", messages("assistant", append([]part{g.text(g.promptBytes / 4)}, toolCalls...)))
	}
	return usage
}

func putUsage(span pcommon.Map, usage genaiguard.Usage) {
	span.PutInt("gen_ai.usage.input_tokens", usage.InputTokens)
	span.PutInt("gen_ai.usage.output_tokens", usage.OutputTokens)
}

func (g *generator) text(meanBytes int) part {
	length := meanBytes/2 + g.random.IntN(meanBytes)
	start := g.random.IntN(len(g.prose) - length)
	return part{Type: "text", Content: strings.ToValidUTF8(g.prose[start:start+length], "")}
}

func messages(role string, parts []part) string {
	type message struct {
		Role  string `json:"role"`
		Parts []part `json:"parts"`
	}
	text, _ := json.Marshal([]message{{role, parts}}) // strings always marshal
	return string(text)
}
