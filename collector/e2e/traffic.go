package main

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// traffic is a number of traces, as each of two services exports them.
type traffic struct {
	exports [2]ptrace.Traces
	bills   map[pcommon.TraceID]tally
	bill    tally
}

// newTraffic makes traces in which a planner's tool calls a remote researcher. Both agents
// and the tool repeat the tokens of the three model calls. Plain traces are mixed in.
func newTraffic(agentTraces, plainTraces int) *traffic {
	t := &traffic{bills: map[pcommon.TraceID]tally{}}
	var lists [2]ptrace.SpanSlice
	for i, service := range []string{"planner", "researcher"} {
		t.exports[i] = ptrace.NewTraces()
		resource := t.exports[i].ResourceSpans().AppendEmpty()
		resource.Resource().Attributes().PutStr("service.name", service)
		lists[i] = resource.ScopeSpans().AppendEmpty().Spans()
	}
	planner, researcher := lists[0], lists[1]
	for n := range agentTraces + plainTraces {
		w := newTraceWriter(n >= agentTraces)
		own, first, second := randomUsage(), randomUsage(), randomUsage()
		remote := first.plus(second)
		root := w.add(planner, pcommon.SpanID{}, "invoke_agent", 0, 9, own.plus(remote))
		w.add(planner, root.SpanID(), "chat", 0, 1, own)
		tool := w.add(planner, root.SpanID(), "execute_tool", 2, 8, remote)
		call := w.add(planner, tool.SpanID(), "POST", 2, 8, usage{})
		server := w.add(researcher, call.SpanID(), "POST", 3, 7, usage{})
		server.SetFlags(remoteParentFlags)
		agent := w.add(researcher, server.SpanID(), "invoke_agent", 3, 7, remote)
		w.add(researcher, agent.SpanID(), "chat", 3, 4, first)
		w.add(researcher, agent.SpanID(), "chat", 5, 6, second)
		t.bills[w.id], t.bill = w.bill, t.bill.plus(w.bill)
	}
	return t
}

// addLoneAgents adds agents whose calls are not traced. Each is held, with its prompt,
// until its trace is quiet.
func (t *traffic) addLoneAgents(count int) {
	spans := t.exports[0].ResourceSpans().At(0).ScopeSpans().At(0).Spans()
	for range count {
		w, own := newTraceWriter(false), randomUsage()
		w.add(spans, pcommon.SpanID{}, "invoke_agent", 0, 9, own).Attributes().PutStr("gen_ai.input.messages", prompt)
		t.bills[w.id], t.bill = tally{1, own}, t.bill.plus(tally{1, own})
	}
}

var prompt = strings.Repeat("word ", 2000)

const remoteParentFlags = 0x300

func randomUsage() usage { return usage{500 + rand.Int64N(5000), 20 + rand.Int64N(500)} }

type traceWriter struct {
	id    pcommon.TraceID
	began time.Time
	plain bool
	bill  tally
}

func newTraceWriter(plain bool) *traceWriter {
	w := &traceWriter{began: time.Now(), plain: plain}
	binary.BigEndian.PutUint64(w.id[:], rand.Uint64())
	binary.BigEndian.PutUint64(w.id[8:], rand.Uint64())
	return w
}

// add writes a span that runs between two milliseconds of the trace.
func (w *traceWriter) add(to ptrace.SpanSlice, parent pcommon.SpanID, operation string, from, until time.Duration, reported usage) ptrace.Span {
	var id pcommon.SpanID
	binary.BigEndian.PutUint64(id[:], rand.Uint64())
	span := to.AppendEmpty()
	span.SetTraceID(w.id)
	span.SetSpanID(id)
	span.SetParentSpanID(parent)
	span.SetName(operation)
	span.SetStartTimestamp(pcommon.NewTimestampFromTime(w.began.Add(from * time.Millisecond)))
	span.SetEndTimestamp(pcommon.NewTimestampFromTime(w.began.Add(until * time.Millisecond)))
	w.bill.Spans++

	attributes := span.Attributes()
	if w.plain || reported == (usage{}) {
		attributes.PutStr("http.request.method", "POST")
		return span
	}
	attributes.PutStr("gen_ai.operation.name", operation)
	attributes.PutInt(inputTokens, reported.Input)
	attributes.PutInt(outputTokens, reported.Output)
	if operation == "chat" {
		attributes.PutStr("gen_ai.request.model", "scripted")
		attributes.PutStr("gen_ai.response.id", fmt.Sprint("chatcmpl-", id))
		w.bill.Tokens = w.bill.Tokens.plus(reported)
	}
	return span
}

// sendBoth passes the two exports to send, in either order.
func (t *traffic) sendBoth(send func(ptrace.Traces) error) error {
	first := rand.IntN(2)
	if err := send(t.exports[first]); err != nil {
		return err
	}
	return send(t.exports[1-first])
}
