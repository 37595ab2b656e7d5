package genaiguard_test

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"go.opentelemetry.io/otel/attribute"

	"github.com/genaiguard/genaiguard"
)

// billedCall is one call on the invoice. It is traced if any span's usage covers it.
type billedCall struct {
	spending
	traced bool
}

// spending is every figure. Costs are multiples of a power of two, so that their sums are exact.
type spending struct {
	In, Out, Cached int64
	Cost            float64
}

func (s spending) plus(o spending) spending {
	return spending{s.In + o.In, s.Out + o.Out, s.Cached + o.Cached, s.Cost + o.Cost}
}

func (s spending) counts() genaiguard.Usage { return tokens(s.In, s.Out) }

// runMaker composes the behaviours of real frameworks into a run with a known bill.
type runMaker struct {
	*rand.Rand
	calls []*billedCall
	clock int
	twins []*tree
	ids   int

	// Habits of the framework, which hold for a whole run.
	includesSubAgents, capturesContent, hasResponseIDs, hasPlainNames bool
	// detailed has the scopes whose spans report cached tokens and cost.
	detailed map[string]bool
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
	total := spending{In: extra.InputTokens, Out: extra.OutputTokens}
	for _, call := range calls {
		call.traced, total = true, total.plus(call.spending)
	}
	keys := [][2]string{
		{inputKey, outputKey}, {inputKey, outputKey}, {"gen_ai.usage.prompt_tokens", "gen_ai.usage.completion_tokens"},
		{"llm.token_count.prompt", "llm.token_count.completion"}, {"ai.usage.inputTokens", "ai.usage.outputTokens"},
	}[m.IntN(5)]
	if m.detailed[n.span.Scope] {
		n.with(attribute.Int64(cacheKey, total.Cached), attribute.Float64(costKey, total.Cost))
	}
	return n.with(attribute.Int64(keys[0], total.In), attribute.Int64(keys[1], total.Out))
}

func (m *runMaker) bill(output int64) []*billedCall {
	call := &billedCall{spending: spending{In: 100 + m.Int64N(100_000), Out: output}}
	if output > 0 {
		call.Cached, call.Cost = m.Int64N(call.In), float64(1+m.IntN(4096))/1024
	}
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

// generatedRun has two bills: of the calls that some span's usage covers, and of all.
type generatedRun struct {
	spans         []genaiguard.Span
	bill, invoice spending
}

func generateRun(seed uint64) (run generatedRun) {
	m := runMaker{Rand: rand.New(rand.NewPCG(seed, 0))}
	m.includesSubAgents, m.capturesContent, m.hasResponseIDs, m.hasPlainNames = m.oneIn(2), m.oneIn(2), m.oneIn(2), m.oneIn(3)
	m.detailed = map[string]bool{"": m.oneIn(2), "framework": m.oneIn(2), "client": m.oneIn(2)}
	start := m.tick()
	top, _ := m.agent(0)
	run.spans = m.close(plain("request", append(m.twins, top)...), start).spans()
	for i := range run.spans {
		if m.hasPlainNames {
			run.spans[i].Name = [...]string{"run", "POST"}[seed%2]
		}
	}
	for _, call := range m.calls {
		if run.invoice = run.invoice.plus(call.spending); call.traced {
			run.bill = run.bill.plus(call.spending)
		}
	}
	return run
}
