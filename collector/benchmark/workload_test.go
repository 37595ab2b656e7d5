package benchmark

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

const (
	batchSpans   = 500
	inputTokens  = "gen_ai.usage.input_tokens"
	outputTokens = "gen_ai.usage.output_tokens"
)

// workload makes batches of traces, each with ids of its own.
type workload struct {
	name       string
	traceSpans int
	// replyBytes is the text in each model span's recorded reply, if it has one.
	replyBytes int
	// plain traces have nothing of GenAI.
	plain bool
	// parts is the number of batches over which each trace is spread, if it does not come whole.
	parts int
}

var workloads = []workload{
	{name: "10-span_traces", traceSpans: 10},
	{name: "500-span_traces", traceSpans: 500},
	{name: "2KB_replies", traceSpans: 10, replyBytes: 2000},
	{name: "10-span_traces_in_5_parts", traceSpans: 10, parts: 5},
	{name: "500-span_traces_in_50_parts", traceSpans: 500, parts: 50},
	{name: "no_GenAI", traceSpans: 10, plain: true},
}

// suitsPeers is false for traces in parts. The peers' wait can end between two of
// those, and their output then does not always sum to the bill.
func (w workload) suitsPeers() bool { return w.parts == 0 }

// batches returns count batches, and the input tokens of their model calls.
func (w workload) batches(count int) (batches []ptrace.Traces, billed int64) {
	for len(batches) < count {
		parts := make([]ptrace.SpanSlice, max(w.parts, 1))
		for i := range parts {
			td := ptrace.NewTraces()
			resource := td.ResourceSpans().AppendEmpty()
			resource.Resource().Attributes().PutStr("service.name", "agent")
			scope := resource.ScopeSpans().AppendEmpty()
			scope.Scope().SetName("framework")
			batches, parts[i] = append(batches, td), scope.Spans()
		}
		for range len(parts) * batchSpans / w.traceSpans {
			billed += w.appendTrace(parts)
		}
	}
	return batches, billed
}

// appendTrace writes model calls and tools by turns, then the agent that repeats their usage.
func (w workload) appendTrace(parts []ptrace.SpanSlice) (billed int64) {
	var traceID pcommon.TraceID
	binary.BigEndian.PutUint64(traceID[:], rand.Uint64())
	binary.BigEndian.PutUint64(traceID[8:], rand.Uint64())
	rootID, began := newSpanID(), time.Now()
	add := func(operation string, from, to int) (ptrace.Span, pcommon.Map) {
		span := parts[(to-1)*len(parts)/w.traceSpans].AppendEmpty()
		span.SetTraceID(traceID)
		span.SetSpanID(newSpanID())
		span.SetParentSpanID(rootID)
		span.SetName(operation)
		span.SetStartTimestamp(pcommon.NewTimestampFromTime(began.Add(time.Duration(from) * time.Millisecond)))
		span.SetEndTimestamp(pcommon.NewTimestampFromTime(began.Add(time.Duration(to) * time.Millisecond)))
		if w.plain {
			span.Attributes().PutStr("http.request.method", "GET")
			span.Attributes().PutInt("http.response.status_code", 200)
			return span, pcommon.NewMap()
		}
		span.Attributes().PutStr("gen_ai.operation.name", operation)
		return span, span.Attributes()
	}

	var output int64
	for i := range w.traceSpans - 1 {
		callID := fmt.Sprint("call_", i/2)
		if i%2 == 1 {
			_, tool := add("execute_tool", i, i+1)
			tool.PutStr("gen_ai.tool.name", "search")
			tool.PutStr("gen_ai.tool.call.id", callID)
			continue
		}
		in, out := 500+rand.Int64N(5000), 20+rand.Int64N(500)
		billed, output = billed+in, output+out
		_, chat := add("chat", i, i+1)
		chat.PutStr("gen_ai.request.model", "model")
		chat.PutInt(inputTokens, in)
		chat.PutInt(outputTokens, out)
		if w.replyBytes > 0 {
			chat.PutStr("gen_ai.output.messages", fmt.Sprintf(
				`[{"role":"assistant","parts":[{"type":"text","content":%q},{"type":"tool_call","id":%q,"name":"search"}]}]`,
				strings.Repeat("word ", w.replyBytes/5), callID))
		}
	}
	root, agent := add("invoke_agent", 0, w.traceSpans)
	root.SetSpanID(rootID)
	root.SetParentSpanID(pcommon.SpanID{})
	agent.PutInt(inputTokens, billed)
	agent.PutInt(outputTokens, output)
	return billed
}

func newSpanID() (id pcommon.SpanID) {
	binary.BigEndian.PutUint64(id[:], rand.Uint64()|1)
	return id
}
