package genaiguard_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard"
)

func TestAuditTotals(t *testing.T) {
	model := func(name string) *tree { return chat("c").set("gen_ai.request.model", name) }
	exact := agent("planner",
		model("large").uses(100, 10).asks("research", "call_1"),
		tool("t", agent("invoke_agent", model("small").uses(50, 5)).set("gen_ai.agent.name", "researcher")).runs("research", "call_1"),
	).uses(150, 15).spans()
	runningTotal := agent("planner", model("large").uses(100, 10)).uses(900, 90).spans()
	for i := range runningTotal {
		runningTotal[i].TraceID = trace.TraceID{2}
	}

	report := genaiguard.Audit(slices.Concat(runningTotal, exact, exact[:2]))
	check(t, "totals", report.Totals, genaiguard.Totals{
		Spans: 7, GenAISpans: 7, RepeatedSpans: 2,
		PlainSum: tokens(1300, 130), Counted: tokens(250, 25), Unattributed: tokens(800, 80),
		Ambiguous: true, Low: tokens(250, 25), High: tokens(1150, 115),
		ByModel: map[string]genaiguard.Usage{"large": tokens(200, 20), "small": tokens(50, 5)},
		ByAgent: map[string]genaiguard.Usage{"planner": tokens(200, 20), "researcher": tokens(50, 5)},
		ToolIDs: map[string]int{"joined": 1},
	})

	total, err := report.Traces[0].Total()
	must(t, err)
	check(t, "the exact trace", total, tokens(150, 15))
	var bounds *genaiguard.AmbiguousError
	if _, err := report.Traces[1].Total(); !errors.As(err, &bounds) {
		t.Fatalf("the ambiguous trace gave %v", err)
	}
	check(t, "its bounds", *bounds, genaiguard.AmbiguousError{Low: tokens(100, 10), High: tokens(1000, 100)})

	again := genaiguard.Audit(applied(slices.Concat(runningTotal, exact), report.Edits))
	check(t, "bounds after the repair", []genaiguard.Usage{again.Low, again.High}, []genaiguard.Usage{report.Low, report.High})
	check(t, "violations after the repair", again.Violations, nil)
}

func TestAuditOfDamagedTraces(t *testing.T) {
	without := func(name string, spans []genaiguard.Span) []genaiguard.Span {
		return slices.DeleteFunc(spans, func(s genaiguard.Span) bool { return s.Name == name })
	}
	mirror := func() *tree { return agent("a", plain("step", chat("c").uses(100, 10))).uses(100, 10) }
	changed := func(change func([]genaiguard.Span) []genaiguard.Span) []genaiguard.Span {
		return change(mirror().spans())
	}
	const call, root = 0, 2
	for _, test := range []struct {
		name      string
		spans     []genaiguard.Span
		want      genaiguard.Usage
		ambiguous bool
	}{
		{name: "no spans"},
		{"a missing root", without("http", plain("http", mirror()).spans()), tokens(100, 10), false},
		{"a missing span beneath the root", without("step", mirror().spans()), tokens(100, 10), false},
		{"a missing span further down", without("step", plain("http", mirror()).spans()), tokens(200, 20), true},
		{"nothing but the two carriers", without("http", without("step", plain("http", mirror()).spans())), tokens(200, 20), true},
		{"a missing end time", changed(func(s []genaiguard.Span) []genaiguard.Span {
			s[root].End = time.Unix(0, 0)
			return s
		}), tokens(100, 10), false},
		{"a bare total", chat("c").with(attribute.Int("gen_ai.usage.total_tokens", 500)).spans(), tokens(0, 0), true},
		{"a cycle", changed(func(s []genaiguard.Span) []genaiguard.Span {
			s[root].ParentID = s[call].SpanID
			return s
		}), tokens(100, 10), false},
		{"a span that is its own parent", changed(func(s []genaiguard.Span) []genaiguard.Span {
			s[root].ParentID = s[root].SpanID
			return s
		}), tokens(100, 10), false},
		{"several roots", changed(func(s []genaiguard.Span) []genaiguard.Span {
			return append(s, genaiguard.Span{TraceID: s[root].TraceID, SpanID: spanID(9), Attributes: usage(7, 0)})
		}), tokens(107, 10), false},
		{"a missing span and several roots", changed(func(s []genaiguard.Span) []genaiguard.Span {
			other := s[root]
			other.SpanID, other.Attributes = spanID(9), nil
			s[call].End = other.End.Add(time.Second)
			return append(without("step", s), other)
		}), tokens(200, 20), true},
		{"two spans under one id", changed(func(s []genaiguard.Span) []genaiguard.Span {
			other := s[call]
			other.Attributes = usage(7, 0)
			return append(s, other)
		}), tokens(100, 10), true},
		{"no timestamps", changed(func(s []genaiguard.Span) []genaiguard.Span {
			for i := range s {
				s[i].Start, s[i].End = time.Time{}, time.Time{}
			}
			return s
		}), tokens(100, 10), false},
		{"no ids", []genaiguard.Span{{Attributes: usage(1, 1)}, {Attributes: usage(1, 1)}}, tokens(2, 2), false},
	} {
		t.Run(test.name, func(t *testing.T) {
			report := genaiguard.Audit(test.spans)
			check(t, "counted", report.Counted, test.want)
			check(t, "ambiguous", report.Ambiguous, test.ambiguous)
			slices.Reverse(test.spans)
			check(t, "totals in reverse order", genaiguard.Audit(test.spans).Totals, report.Totals)
		})
	}
}

func TestReconcile(t *testing.T) {
	report := genaiguard.Audit(chat("c").uses(105, 95).spans())
	for _, test := range []struct {
		billed    genaiguard.Usage
		tolerance float64
		agrees    bool
	}{
		{tokens(105, 95), 0, true},
		{tokens(100, 100), 0.05, true},
		{tokens(100, 100), 0.04, false},
		{tokens(105, 200), 0.05, false},
		{tokens(0, 0), 0.05, false},
		{tokens(105, 95), -1, false},
		{tokens(105, 95), math.NaN(), false},
	} {
		if err := report.Reconcile(test.billed, test.tolerance); (err == nil) != test.agrees {
			t.Errorf("billed %v within %v: %v", test.billed, test.tolerance, err)
		}
	}
	ambiguous := genaiguard.Audit(agent("a", chat("c").uses(100, 10)).uses(900, 90).spans())
	if err := ambiguous.Reconcile(tokens(900, 90), 0.05); !errors.As(err, new(*genaiguard.AmbiguousError)) {
		t.Errorf("a mismatch does not carry the bounds: %v", err)
	}
}

func TestArrivingSpans(t *testing.T) {
	spans := agent("a", plain("step", chat("c").uses(100, 10))).uses(100, 10).spans()
	call, step, root := spans[0], spans[1], spans[2]
	for _, test := range []struct {
		name  string
		order []genaiguard.Span
		want  flagged
	}{
		{"a late parent is repaired", []genaiguard.Span{call, step, root}, flagged{"a": "usage_double_counted"}},
		{"a late child uses credit", []genaiguard.Span{root, step, call}, flagged{"c": "usage_double_counted"}},
		{"so does one whose link comes last", []genaiguard.Span{root, call, step}, flagged{"c": "usage_double_counted"}},
	} {
		t.Run(test.name, func(t *testing.T) { check(t, "flagged", flaggedIn(arrive(t, test.order, 1)), test.want) })
	}

	for name, test := range map[string]struct {
		late *tree
		want flagged
	}{
		"a late call behind a tool is in doubt": {chat("c"), flagged{"c": "usage_ambiguous, keeps 100/10"}},
		"a late embedding is not":               {embed("e"), flagged{}},
	} {
		t.Run(name, func(t *testing.T) {
			spans := agent("a", tool("t", test.late.uses(100, 10))).uses(300, 30).spans()
			slices.Reverse(spans)
			check(t, "flagged", flaggedIn(arrive(t, spans, 1)), test.want)
		})
	}

	t.Run("a late call without usage may be a gap in a total that was stripped", func(t *testing.T) {
		late := agent("a", tool("t", chat("sub").uses(900, 90)).uses(900, 90), chat("silent").during(1, 99)).uses(100, 10).during(0, 98)
		want := flagged{"a": "usage_ambiguous", "t": "usage_double_counted", "silent": "usage_missing"}
		check(t, "flagged", flaggedIn(arrive(t, slices.SortedFunc(slices.Values(late.spans()), func(a, b genaiguard.Span) int { return a.End.Compare(b.End) }), 1)), want)
	})

	auditor, err := genaiguard.NewAuditor()
	must(t, err)
	settle := func(trace *genaiguard.Trace, s genaiguard.Span, early bool) []attribute.KeyValue {
		trace.Add(s)
		return trace.Settle(early)[0].Apply(s.Attributes)
	}
	t.Run("a second copy gets the first one's edit", func(t *testing.T) {
		trace := auditor.NewTrace(root.TraceID)
		trace.Add(step)
		settle(trace, call, false)
		check(t, "attributes", textOf(settle(trace, root, false)), textOf(settle(trace, root, false)))
		check(t, "spans kept", trace.Len(), 3)
	})
	t.Run("a parent of forgotten spans is ambiguous", func(t *testing.T) {
		trace := auditor.NewTrace(root.TraceID)
		trace.Add(step)
		settle(trace, call, false)
		trace.Forget(call.End)
		check(t, "flags", flagsOn(settle(trace, root, false)), []string{"usage_ambiguous"})
	})
	t.Run("so is an incomplete one", func(t *testing.T) {
		incomplete := root
		incomplete.Incomplete = true
		attrs := settle(auditor.NewTrace(root.TraceID), incomplete, false)
		check(t, "flags", flagsOn(attrs), []string{"usage_ambiguous"})
		check(t, "summary", valueOf(attrs, accountingKey).AsString(), "partial")
	})
	t.Run("so is usage that is settled early", func(t *testing.T) {
		check(t, "flags", flagsOn(settle(auditor.NewTrace(root.TraceID), root, true)), []string{"usage_ambiguous"})
	})
}

func TestNamesRoundTrip(t *testing.T) {
	for _, rule := range genaiguard.Rules() {
		text, err := rule.MarshalText()
		must(t, err)
		var parsed genaiguard.Rule
		must(t, parsed.UnmarshalText(text))
		check(t, "rule", parsed, rule)
	}
	var accounting genaiguard.Accounting
	must(t, accounting.UnmarshalText([]byte("Leaf-Only")))
	check(t, "accounting", accounting, genaiguard.LeafOnly)
	check(t, "error", new(genaiguard.Mode).UnmarshalText([]byte("lax")).Error(), `unknown mode "lax": use one of lenient, strict, observe`)
}

func TestReportsMayBeLeftEarly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // which fails if a goroutine stays
		auditor := newCollector(t).auditor
		var traces []*genaiguard.Trace
		for i := range 5000 {
			traces = append(traces, auditor.NewTrace(trace.TraceID{1, byte(i >> 8), byte(i)}))
			traces[i].Add(chat("c").uses(int64(i+1), 1).spans()[0])
		}
		for report := range auditor.Reports(traces) {
			check(t, "the first total", report.Counted, tokens(1, 1))
			break
		}
	})
}

func TestARootThatArrivesWithItsCallsGetsItsTotalInAnyOrder(t *testing.T) {
	spans := plain("root", chat("c").uses(100, 10), plain("GET")).spans()
	slices.Reverse(spans)
	c := newCollector(t)
	c.receive(spans...)
	c.settleAll()
	check(t, "trace totals", sumOfTraceTotals(c.out[len(c.out)-1:]), tokens(100, 10))
	check(t, "the last to leave", c.out[len(c.out)-1].Name, "root")

	added := c.auditor.NewTrace(spans[0].TraceID)
	check(t, "the spans that wait", added.AddAll(slices.Values(spans)), []bool{true, false, true})
	check(t, "the report", added.Report().Counted, tokens(100, 10))
}

func TestAPossibleRunningTotalWaitsForItsLoop(t *testing.T) {
	step := func(name string, in, out int64) *tree {
		return chat(name).scope("org.springframework.boot").set("gen_ai.system", "openai").uses(in, out)
	}
	spans := plain("request", plain("call", step("c1", 100, 10), step("c2", 300, 30), step("smaller", 50, 5))).spans()
	c := newCollector(t)
	c.release(c.receive(spans[:3]...).SettleQuiet())
	check(t, "what has left before the loop's span", sum(c.out), tokens(150, 15))
	c.receive(spans[3])
	check(t, "and after it", sum(c.out), tokens(350, 35))
}

func TestAPossibleRunningTotalThatCannotWaitForItsLoopIsInDoubt(t *testing.T) {
	step := func(name string, in, out int64) *tree {
		return chat(name).scope("org.springframework.boot").set("gen_ai.system", "ollama").uses(in, out)
	}
	c := newCollector(t)
	c.receive(plain("call", step("c1", 100, 10), step("c2", 300, 30)).spans()[:2]...)
	c.settleAll()
	check(t, "flagged", flaggedIn(c.out), flagged{"c2": "usage_ambiguous, keeps 300/30"})
}

func TestAStoredTraceThatIsCutIsRefused(t *testing.T) {
	c := newCollector(t)
	var whole *genaiguard.Trace
	for _, s := range agent("a", chat("c").uses(100, 10).asks("search", "call_1"), tool("t").runs("search", "call_1")).uses(900, 90).spans() {
		whole = c.receive(s)
	}
	stored, err := whole.AppendBinary(nil)
	must(t, err)
	for size := range len(stored) + 1 {
		_, err := c.auditor.Restore(stored[:size])
		check(t, fmt.Sprintf("an error for %d of %d bytes", size, len(stored)), err != nil, size < len(stored))
	}
}
