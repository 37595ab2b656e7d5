package genaiguard_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/internal/recorded"
	"github.com/genaiguard/genaiguard/render"
)

var (
	propertyRuns = flag.Uint64("runs", 400, "agent runs that the property tests generate")
	firstSeed    = flag.Uint64("seed", 0, "seed of the first of those runs")
)

func eachRun(t *testing.T, test func(t *testing.T, run generatedRun)) {
	for seed := *firstSeed; seed < *firstSeed+*propertyRuns; seed++ {
		run := generateRun(seed)
		if test(t, run); t.Failed() {
			var drawing strings.Builder
			render.Tree(&drawing, genaiguard.Audit(run.spans).Traces[0], false)
			t.Fatalf("seed %d:\n%s", seed, &drawing)
		}
	}
}

func spendingOn(spans []genaiguard.Span) spending {
	total := sum(spans)
	return spending{total.InputTokens, total.OutputTokens, detailsOn(spans).CacheReadTokens, costOn(spans)}
}

// checkPromises holds what left a guard to the promises that no pressure may break.
func checkPromises(t *testing.T, how string, run generatedRun, out []genaiguard.Span) {
	t.Helper()
	check(t, how+": spans", sortedIDs(out), sortedIDs(run.spans))
	if total := sum(out); total != run.invoice.counts() && !saysInDoubt(out) {
		t.Errorf("%s: the total is %v, the invoice is %v, and no span is in doubt", how, total, run.invoice.counts())
	}
	if got := spendingOn(out); !saysInDoubt(out) && (got.Cached > run.invoice.Cached || got.Cost > run.invoice.Cost) {
		t.Errorf("%s: %+v counts a detail twice: the invoice is %+v", how, got, run.invoice)
	}
	after := attributesByID(out)
	for span, before := range attributesByID(run.spans) {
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

// checkNoHarm wants each figure whose plain sum was the invoice to be that still.
func checkNoHarm(t *testing.T, how string, run generatedRun, out []genaiguard.Span) {
	t.Helper()
	plain := genaiguard.Audit(run.spans).PlainSum
	before, after, invoice := spending{plain.InputTokens, plain.OutputTokens, plain.CacheReadTokens, costOn(run.spans)}, spendingOn(out), run.invoice
	if before.In == invoice.In && after.In != invoice.In || before.Out == invoice.Out && after.Out != invoice.Out ||
		before.Cached == invoice.Cached && after.Cached != invoice.Cached || before.Cost == invoice.Cost && after.Cost != invoice.Cost {
		t.Errorf("%s: %+v has become %+v, and the invoice is %+v", how, before, after, invoice)
	}
}

// withoutSummaries leaves out what depends on whether a root ends first.
func withoutSummaries(spans []genaiguard.Span) map[string]map[string]string {
	byID := attributesByID(spans)
	for _, attrs := range byID {
		for key, value := range attrs {
			if strings.HasPrefix(key, "genaiguard.trace.") || strings.Contains(value, "usage_missing") {
				delete(attrs, key)
			}
		}
		delete(attrs, violationsKey)
	}
	return byID
}

func TestPropertiesOfGeneratedRuns(t *testing.T) {
	var equal, unflagged, whole uint64
	eachRun(t, func(t *testing.T, run generatedRun) {
		report := genaiguard.Audit(run.spans, flagUnverified)
		audited := applied(run.spans, report.Edits)
		checkPromises(t, "audit", run, audited)
		checkNoHarm(t, "audit", run, audited)
		checkBounds(t, "audit", report.Totals, run.invoice.counts(), false)
		auditRules, auditIDs := verdictsOn(audited)

		var live []genaiguard.Span
		for _, player := range []recorded.Player{{LateAttributes: true}, {}} {
			how := fmt.Sprintf("%+v", player)
			live = guarded(t, player, run.spans, flagUnverified)
			checkPromises(t, how, run, live)
			checkNoHarm(t, how, run, live)
			checkBounds(t, how, genaiguard.Audit(live).Totals, run.invoice.counts(), false)
			check(t, how+": trace totals", sumOfTraceTotals(live), sum(live))
			check(t, how+": beside audit", spendingOn(live), spendingOn(audited))
			liveRules, liveIDs := verdictsOn(live)
			check(t, how+": rules beside audit's", liveRules, auditRules)
			check(t, how+": ids beside audit's", liveIDs, auditIDs)
			check(t, how+": in doubt beside audit", saysInDoubt(live), saysInDoubt(audited))
		}
		check(t, "a second guard", withoutSummaries(guarded(t, recorded.Player{}, live, flagUnverified)), withoutSummaries(live))
		check(t, "an audit of the output", withoutSummaries(applied(live, genaiguard.Audit(live).Edits)), withoutSummaries(live))

		if sum(live) == run.bill.counts() {
			equal++
		}
		if run.bill == run.invoice {
			if whole++; !saysInDoubt(live) {
				unflagged++
			}
		}
	})
	// Some runs hide a call, or have an excess, that no rule can settle.
	t.Logf("%d of %d runs equal their bill; of the %d with every call traced, %d are exact", equal, *propertyRuns, whole, unflagged)
	if *propertyRuns >= 400 && (equal*100 < *propertyRuns*92 || unflagged*100 < whole*62) {
		t.Error("that is too few")
	}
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
	eachRun(t, func(t *testing.T, run generatedRun) {
		spans := run.spans
		flushed := guarded(t, recorded.Player{FlushEach: true}, spans)
		checkPromises(t, "flushed", run, flushed)
		check(t, "flushed: trace totals", sumOfTraceTotals(flushed), sum(flushed))
		checkPromises(t, "an audit after flushes", run, applied(flushed, genaiguard.Audit(flushed).Edits))
		checkPromises(t, "flushed, late attributes", run, guarded(t, recorded.Player{FlushEach: true, LateAttributes: true}, spans))

		sink := tracetest.NewSpanRecorder()
		must(t, recorded.Player{FlushEach: true}.Play(spans, genaiguard.New(genaiguard.New(sink))).Shutdown(context.Background()))
		check(t, "two flushed guards", spendingOn(exported(sink)), spendingOn(flushed))

		sink = tracetest.NewSpanRecorder()
		fitful := &fitfulFlusher{genaiguard.New(sink), rand.New(rand.NewPCG(uint64(run.bill.In), 0))}
		must(t, recorded.Player{}.Play(spans, fitful).Shutdown(context.Background()))
		checkPromises(t, "flushed now and then", run, exported(sink))

		checkPromises(t, "no holding", run, guarded(t, recorded.Player{}, spans, genaiguard.WithMaxHold(0)))
		run.invoice.In, run.invoice.Out = run.bill.In, run.bill.Out // a forgotten trace has no root to say that a call is missing
		checkPromises(t, "tiny table", run, guarded(t, recorded.Player{}, spans, genaiguard.WithMaxSpans(3)))
	})
}

func TestPropertiesOfArrivingSpans(t *testing.T) {
	eachRun(t, func(t *testing.T, run generatedRun) {
		report := genaiguard.Audit(run.spans)
		backwards := slices.Clone(run.spans)
		slices.Reverse(backwards)
		check(t, "all at once", sum(arrive(t, backwards, len(backwards))), countsOf(report.Counted))
		for how, spans := range map[string][]genaiguard.Span{"in order": run.spans, "backwards": backwards, "shuffled": shuffled(run.spans, 1)} {
			checkPromises(t, how+", in rounds", run, arrive(t, spans, 1+len(spans)%5))
			prompt := arrivePromptly(t, spans)
			checkPromises(t, how+", promptly", run, prompt)
			check(t, how+", promptly: total", sum(prompt), countsOf(report.Counted))
			check(t, how+", promptly: trace totals", sumOfTraceTotals(prompt), sum(prompt))
		}
	})
}

func TestPropertiesOfOtherAccountings(t *testing.T) {
	eachRun(t, func(t *testing.T, run generatedRun) {
		for _, accounting := range []genaiguard.Accounting{genaiguard.LeafOnly, genaiguard.Remainder, genaiguard.RootOnly} {
			option := genaiguard.WithAccounting(accounting)
			live := guarded(t, recorded.Player{}, run.spans, option)
			check(t, accounting.String()+": spans", sortedIDs(live), sortedIDs(run.spans))
			check(t, accounting.String()+": audit beside live", countsOf(genaiguard.Audit(run.spans, option).Counted), sum(live))
			check(t, accounting.String()+": a second guard", sum(guarded(t, recorded.Player{}, live, option)), sum(live))
			check(t, accounting.String()+": flushed", sortedIDs(guarded(t, recorded.Player{FlushEach: true}, run.spans, option)), sortedIDs(run.spans))
		}
	})
}
