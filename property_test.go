package genaiguard_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/internal/recorded"
	"github.com/genaiguard/genaiguard/render"
)

var propertyRuns = flag.Uint64("runs", 400, "agent runs that the property tests generate")

// billedCall is one call on the invoice. It is traced if any span's usage covers it.
type billedCall struct {
	genaiguard.Usage
	traced bool
}

// runMaker composes the behaviours of real frameworks into a run with a known bill.
type runMaker struct {
	*rand.Rand
	calls []*billedCall
	clock int
	twins []*tree
	ids   int

	// Habits of the framework, which hold for a whole run.
	includesSubAgents, capturesContent, hasResponseIDs bool
}

func (m *runMaker) oneIn(n int) bool { return m.IntN(n) == 0 }

func (m *runMaker) tick() int {
	m.clock += 10
	return m.clock
}

// close ends n, often before its children: any time after the last span beneath began.
func (m *runMaker) close(n *tree, start int) *tree {
	lastStart := start
	var visit func(*tree)
	visit = func(n *tree) {
		for _, child := range n.children {
			lastStart = max(lastStart, child.start)
			visit(child)
		}
	}
	visit(n)
	end := m.tick()
	if m.oneIn(4) {
		end = lastStart + 1 + m.IntN(end-lastStart)
	}
	return n.during(start, end)
}

func (m *runMaker) report(n *tree, calls []*billedCall, extra genaiguard.Usage) *tree {
	for _, call := range calls {
		call.traced = true
		extra = tokens(extra.InputTokens+call.InputTokens, extra.OutputTokens+call.OutputTokens)
	}
	keys := [][2]string{
		{inputKey, outputKey}, {inputKey, outputKey}, {"gen_ai.usage.prompt_tokens", "gen_ai.usage.completion_tokens"},
		{"llm.token_count.prompt", "llm.token_count.completion"}, {"ai.usage.inputTokens", "ai.usage.outputTokens"},
	}[m.IntN(5)]
	return n.with(attribute.Int64(keys[0], extra.InputTokens), attribute.Int64(keys[1], extra.OutputTokens))
}

func (m *runMaker) bill(output int64) []*billedCall {
	call := &billedCall{Usage: tokens(100+m.Int64N(100_000), output)}
	m.calls = append(m.calls, call)
	return []*billedCall{call}
}

func (m *runMaker) modelCall(requests ...string) (*tree, []*billedCall) {
	start, billed := m.tick(), m.bill(1+m.Int64N(5000))
	layer := func(scope string) *tree {
		n := chat("chat m").scope(scope)
		if m.hasResponseIDs {
			n.response(fmt.Sprint("resp_", start))
		}
		if m.capturesContent {
			n.asks(requests...)
		}
		return n
	}
	call := layer("framework")
	switch m.IntN(8) {
	case 0: // a stream without usage
		return m.close(call, start), billed
	case 1: // a second layer inside
		innerStart := m.tick()
		call.children = append(call.children, m.close(m.report(layer("client"), billed, tokens(0, 0)), innerStart))
	case 2: // a second layer that lost the context
		m.twins = append(m.twins, m.report(layer("client"), billed, tokens(0, 0)).during(start, start+9))
	case 3:
		call.children = append(call.children, m.close(plain("POST"), m.tick()))
	}
	return m.close(m.report(call, billed, tokens(0, 0)), start), billed
}

func (m *runMaker) toolCall(id string, depth int) (*tree, []*billedCall) {
	if m.oneIn(6) {
		id = "job-" + id
	}
	start, n := m.tick(), tool("execute_tool search").runs("search", id)
	var delegated []*billedCall
	switch {
	case depth < 3 && m.oneIn(3):
		var sub *tree
		sub, delegated = m.agent(depth + 1)
		if n.children = append(n.children, sub); m.oneIn(4) {
			m.report(n, delegated, tokens(0, 0))
		}
	case m.oneIn(5):
		embedStart := m.tick()
		n.children = append(n.children, m.close(m.report(embed("embeddings e"), m.bill(0), tokens(0, 0)), embedStart))
	}
	return m.close(n, start), delegated
}

// agent returns an agent's tree, and the calls that its framework would add up.
func (m *runMaker) agent(depth int) (*tree, []*billedCall) {
	start, n := m.tick(), agent("invoke_agent a")
	var total []*billedCall
	var extra genaiguard.Usage
	for range 1 + m.IntN(3) {
		stepStart, step := m.tick(), plain("step")
		if m.oneIn(8) {
			step.children = append(step.children, m.close(chat("chat m").failed(), m.tick()))
			if m.oneIn(2) { // the agent counts the attempt, and the provider does not
				extra.InputTokens += 1 + m.Int64N(1000)
			}
		}
		m.ids++
		id := fmt.Sprint("call_", m.ids)
		call, billed := m.modelCall("search", id)
		step.children, total = append(step.children, call), append(total, billed...)
		if m.oneIn(2) {
			tool, delegated := m.toolCall(id, depth)
			if step.children = append(step.children, tool); m.includesSubAgents {
				total = append(total, delegated...)
			}
		}
		if m.oneIn(2) {
			n.children = append(n.children, m.close(step, stepStart))
		} else {
			n.children = append(n.children, step.children...)
		}
	}
	if m.oneIn(10) { // a running total
		extra = tokens(1+m.Int64N(100_000), 1+m.Int64N(5000))
	}
	if !slices.ContainsFunc(total, func(call *billedCall) bool { return call.traced }) {
		extra = tokens(0, 0) // on the only carrier it would be a wrong count, which no tree shows
	}
	if !m.oneIn(4) {
		m.report(n, total, extra)
	}
	return m.close(n, start), total
}

func generateRun(seed uint64) (spans []genaiguard.Span, bill genaiguard.Usage) {
	m := runMaker{Rand: rand.New(rand.NewPCG(seed, 0))}
	m.includesSubAgents, m.capturesContent, m.hasResponseIDs = m.oneIn(2), m.oneIn(2), m.oneIn(2)
	start := m.tick()
	top, _ := m.agent(0)
	root := m.close(plain("request", append(m.twins, top)...), start)
	for _, call := range m.calls {
		if call.traced {
			bill = tokens(bill.InputTokens+call.InputTokens, bill.OutputTokens+call.OutputTokens)
		}
	}
	return root.spans(), bill
}

func eachRun(t *testing.T, test func(t *testing.T, spans []genaiguard.Span, bill genaiguard.Usage)) {
	for seed := range *propertyRuns {
		spans, bill := generateRun(seed)
		if test(t, spans, bill); t.Failed() {
			var drawing strings.Builder
			render.Tree(&drawing, genaiguard.Audit(spans).Traces[0], false)
			t.Fatalf("seed %d:\n%s", seed, &drawing)
		}
	}
}

func checkPromises(t *testing.T, how string, in, out []genaiguard.Span, bill genaiguard.Usage) {
	t.Helper()
	check(t, how+": spans", sortedIDs(out), sortedIDs(in))
	if total := sum(out); total != bill && !saysInDoubt(out) {
		t.Errorf("%s: the total is %v, the bill is %v, and no span is ambiguous", how, total, bill)
	}
	after := attributesByID(out)
	for span, before := range attributesByID(in) {
		for key, value := range before {
			moved := "app.aggregate.usage." + strings.TrimPrefix(key, "gen_ai.usage.")
			if key == toolIDKey {
				moved = "genaiguard.tool_call.original_id"
			}
			if after[span][key] != value && after[span][moved] != value {
				t.Errorf("%s: %s lost %s=%s", how, span, key, value)
			}
		}
	}
}

// withoutSummaries leaves out what a root cannot know if it ends first.
func withoutSummaries(spans []genaiguard.Span) map[string]map[string]string {
	byID := attributesByID(spans)
	for _, attrs := range byID {
		for key, value := range attrs {
			if strings.HasPrefix(key, "genaiguard.trace.") || value == `["usage_missing"]` {
				delete(attrs, key)
			}
		}
	}
	return byID
}

func TestPropertiesOfGeneratedRuns(t *testing.T) {
	exact := uint64(0)
	eachRun(t, func(t *testing.T, spans []genaiguard.Span, bill genaiguard.Usage) {
		live := guarded(t, recorded.Player{}, spans, flagUnverified)
		checkPromises(t, "live", spans, live, bill)
		if sum(live) == bill {
			exact++
		}

		report := genaiguard.Audit(spans, flagUnverified)
		check(t, "audit beside live", report.Counted, sum(live))
		liveRules, liveIDs := verdictsOn(live)
		auditRules, auditIDs := verdictsOn(applied(spans, report.Edits))
		check(t, "audit's rules beside live", auditRules, liveRules)
		check(t, "audit's ids beside live", auditIDs, liveIDs)

		check(t, "a second guard", attributesByID(guarded(t, recorded.Player{}, live, flagUnverified)), attributesByID(live))
		check(t, "an audit of the output", withoutSummaries(applied(live, genaiguard.Audit(live).Edits)), withoutSummaries(live))
	})
	t.Logf("%d of %d runs equal their bill", exact, *propertyRuns)
}

type fitfulFlusher struct {
	*genaiguard.Processor
	random *rand.Rand
}

func (f *fitfulFlusher) OnEnd(span sdktrace.ReadOnlySpan) {
	if f.Processor.OnEnd(span); f.random.IntN(3) == 0 {
		_ = f.ForceFlush(context.Background()) // a lenient guard rejects nothing
	}
}

func TestPropertiesUnderPressure(t *testing.T) {
	eachRun(t, func(t *testing.T, spans []genaiguard.Span, bill genaiguard.Usage) {
		flushed := guarded(t, recorded.Player{FlushEach: true}, spans)
		checkPromises(t, "flushed", spans, flushed, bill)
		check(t, "an audit after flushes", genaiguard.Audit(flushed).Counted, sum(flushed))

		sink := tracetest.NewSpanRecorder()
		must(t, recorded.Player{FlushEach: true}.Play(spans, genaiguard.New(genaiguard.New(sink))).Shutdown(context.Background()))
		check(t, "two flushed guards", sum(exported(sink)), sum(flushed))

		sink = tracetest.NewSpanRecorder()
		must(t, recorded.Player{}.Play(spans, &fitfulFlusher{genaiguard.New(sink), rand.New(rand.NewPCG(uint64(bill.InputTokens), 0))}).Shutdown(context.Background()))
		checkPromises(t, "flushed now and then", spans, exported(sink), bill)

		checkPromises(t, "no holding", spans, guarded(t, recorded.Player{}, spans, genaiguard.WithMaxHold(0)), bill)
		checkPromises(t, "tiny table", spans, guarded(t, recorded.Player{}, spans, genaiguard.WithMaxSpans(3)), bill)

		checkPromises(t, "arriving", spans, arrive(t, spans, 1+len(spans)%5), bill)
		backwards := slices.Clone(spans)
		slices.Reverse(backwards)
		checkPromises(t, "arriving backwards", spans, arrive(t, backwards, 1+len(spans)%5), bill)
		check(t, "arriving at once", sum(arrive(t, spans, len(spans))), genaiguard.Audit(spans).Counted)
	})
}

func TestPropertiesOfOtherAccountings(t *testing.T) {
	eachRun(t, func(t *testing.T, spans []genaiguard.Span, _ genaiguard.Usage) {
		for _, accounting := range []genaiguard.Accounting{genaiguard.LeafOnly, genaiguard.Remainder, genaiguard.RootOnly} {
			option := genaiguard.WithAccounting(accounting)
			live := guarded(t, recorded.Player{}, spans, option)
			check(t, accounting.String()+": spans", sortedIDs(live), sortedIDs(spans))
			check(t, accounting.String()+": audit beside live", genaiguard.Audit(spans, option).Counted, sum(live))
			check(t, accounting.String()+": a second guard", sum(guarded(t, recorded.Player{}, live, option)), sum(live))
			check(t, accounting.String()+": flushed", sortedIDs(guarded(t, recorded.Player{FlushEach: true}, spans, option)), sortedIDs(spans))
		}
	})
}
