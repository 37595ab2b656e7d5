package genaiguardprocessor

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/genaiguard/genaiguard"
)

// recording is a file of the repository's test traces, and what is expected of it.
type recording struct {
	name  string
	spans ptrace.Traces

	Billed, Total [2]int64
	CacheRead     int64 `json:"cache_read"`
	Reasoning     int64
	Doubt         *bool
	ToolIDs       map[string]int `json:"tool_ids"`
}

func loadRecordings(t *testing.T) (all []recording) {
	for _, folder := range []string{"recorded", "shapes", "conformance"} {
		text, err := os.ReadFile(filepath.Join("../../testdata", folder, "expected.json"))
		must(t, err)
		var expected map[string]recording
		must(t, json.Unmarshal(text, &expected))
		for _, name := range slices.Sorted(maps.Keys(expected)) {
			r := expected[name]
			r.name = folder + "/" + name
			r.spans = loadTraces(t, r.name)
			all = append(all, r)
		}
	}
	return all
}

func loadTraces(t *testing.T, name string) ptrace.Traces {
	text, err := os.ReadFile(filepath.Join("../../testdata", name))
	must(t, err)
	td, err := new(ptrace.JSONUnmarshaler).UnmarshalTraces(text)
	must(t, err)
	return td
}

// check holds the processor's output to what is expected.
func (r *recording) check(t *testing.T, out ptrace.Traces) {
	t.Helper()
	equal(t, "spans", namesIn(out), namesIn(r.spans))
	equal(t, "total", plainSum(out), r.Total)
	equal(t, "sum of the trace totals", [2]int64{
		sumOf(out, string(genaiguard.TraceInputTokensKey)), sumOf(out, string(genaiguard.TraceOutputTokensKey)),
	}, r.Total)
	const usage = "gen_ai.usage."
	if r.CacheRead != 0 {
		equal(t, "cached tokens", sumOf(out, usage+"cache_read.input_tokens", usage+"cache_read_input_tokens"), r.CacheRead)
	}
	if r.Reasoning != 0 {
		equal(t, "reasoning tokens",
			sumOf(out, usage+"reasoning.output_tokens", usage+"reasoning_tokens", usage+"details.reasoning_tokens"), r.Reasoning)
	}
	flags := flagsIn(out)
	inDoubt := flags["usage_ambiguous"]+flags["usage_missing"] > 0
	if r.Doubt != nil && inDoubt != *r.Doubt && (inDoubt || plainSum(out) != r.Billed) {
		t.Errorf("in doubt is %v, want %v: %v", inDoubt, *r.Doubt, flags)
	}
	if r.ToolIDs != nil {
		for _, verdict := range []string{"local", "orphaned", "duplicate"} {
			equal(t, verdict+" tool ids", flags["tool_call_id_"+verdict], r.ToolIDs[verdict])
		}
	}
}

func oneSpanEach(td ptrace.Traces) (batches []ptrace.Traces) {
	for _, resource := range td.ResourceSpans().All() {
		for _, scope := range resource.ScopeSpans().All() {
			for _, span := range scope.Spans().All() {
				batch := ptrace.NewTraces()
				to := batch.ResourceSpans().AppendEmpty()
				resource.Resource().CopyTo(to.Resource())
				scope.Scope().CopyTo(to.ScopeSpans().AppendEmpty().Scope())
				span.CopyTo(to.ScopeSpans().At(0).Spans().AppendEmpty())
				batches = append(batches, batch)
			}
		}
	}
	return batches
}

func onlySpanOf(td ptrace.Traces) ptrace.Span {
	return td.ResourceSpans().At(0).ScopeSpans().At(0).Spans().At(0)
}

func inOrderOfEnds(td ptrace.Traces) []ptrace.Traces {
	batches := oneSpanEach(td)
	slices.SortStableFunc(batches, func(a, b ptrace.Traces) int {
		return cmp.Compare(onlySpanOf(a).EndTimestamp(), onlySpanOf(b).EndTimestamp())
	})
	return batches
}

func shuffled(seed uint64) func(ptrace.Traces) []ptrace.Traces {
	return func(td ptrace.Traces) []ptrace.Traces {
		b := oneSpanEach(td)
		rand.New(rand.NewPCG(seed, seed)).Shuffle(len(b), func(i, j int) { b[i], b[j] = b[j], b[i] })
		return b
	}
}

var arrivalOrders = map[string]func(ptrace.Traces) []ptrace.Traces{
	"one batch": func(td ptrace.Traces) []ptrace.Traces { return []ptrace.Traces{copyOf(td)} },
	"as ended":  inOrderOfEnds,
	"reversed": func(td ptrace.Traces) []ptrace.Traces {
		batches := inOrderOfEnds(td)
		slices.Reverse(batches)
		return batches
	},
	"shuffle 1": shuffled(1),
	"shuffle 2": shuffled(2),
	"shuffle 3": shuffled(3),
}

func (r *recording) checkInEveryOrder(t *testing.T, td ptrace.Traces) {
	for how, split := range arrivalOrders {
		inBubble(t, how, func(t *testing.T) {
			h := start(t, "")
			h.sendAll(split(td)...)
			pass(untilSettled)
			r.check(t, h.output())
		})
	}
}

func TestEveryTestTraceInAnyOrder(t *testing.T) {
	for _, r := range loadRecordings(t) {
		t.Run(r.name, func(t *testing.T) { r.checkInEveryOrder(t, r.spans) })
		t.Run(r.name+"/after SDK guards", func(t *testing.T) { r.checkInEveryOrder(t, throughSDKGuards(t, r.spans)) })
	}
}

func TestEveryTestTraceAtThePaceOfAnSDK(t *testing.T) {
	const exportInterval = 5 * time.Second
	for _, r := range loadRecordings(t) {
		inBubble(t, r.name, func(t *testing.T) {
			h, batches := start(t, ""), inOrderOfEnds(r.spans)
			exportOf := func(td ptrace.Traces) time.Time {
				return onlySpanOf(td).EndTimestamp().AsTime().Truncate(exportInterval)
			}
			last := exportOf(batches[0])
			for _, td := range batches {
				next := exportOf(td)
				pass(min(next.Sub(last), 2*time.Minute))
				h.sendAll(td)
				last = next
			}
			pass(untilSettled)
			r.check(t, h.output())
		})
	}
}

func TestEveryTestTraceWithACrashAfterEachSpan(t *testing.T) {
	for _, r := range loadRecordings(t) {
		for _, how := range []string{"as ended", "shuffle 1"} {
			inBubble(t, r.name+"/"+how, func(t *testing.T) {
				h, disk := startWithDisk(t, "")
				for _, td := range arrivalOrders[how](r.spans) {
					h.sendAll(td)
					synctest.Wait()
					h = h.crashAndRestart(disk)
				}
				pass(untilSettled)
				r.check(t, h.output())
			})
		}
	}
}

func TestAGatewayWhoseClockIsOff(t *testing.T) {
	for _, r := range loadRecordings(t) {
		if r.name != "shapes/skew-gateway-same-id.json" && r.name != "shapes/gateway-cross-process.json" {
			continue
		}
		for _, ms := range []int64{-5000, -1000, -300, -50, 50, 300, 1000, 5000} {
			t.Run(fmt.Sprint(r.name, "/", ms, " ms"), func(t *testing.T) {
				r.checkInEveryOrder(t, withGatewayClock(t, r.spans, time.Duration(ms)*time.Millisecond))
			})
		}
	}
}

// withGatewayClock moves the spans of the process that does not have the root, so that
// they begin at that offset from it.
func withGatewayClock(t *testing.T, td ptrace.Traces, offset time.Duration) ptrace.Traces {
	td = copyOf(td)
	equal(t, "processes", td.ResourceSpans().Len(), 2)
	var client, gateway []ptrace.Span
	for _, resource := range td.ResourceSpans().All() {
		var spans []ptrace.Span
		for _, scope := range resource.ScopeSpans().All() {
			for _, span := range scope.Spans().All() {
				spans = append(spans, span)
			}
		}
		if slices.ContainsFunc(spans, func(s ptrace.Span) bool { return s.ParentSpanID().IsEmpty() }) {
			client = spans
		} else {
			gateway = spans
		}
	}
	shift := client[0].StartTimestamp() - gateway[0].StartTimestamp() + pcommon.Timestamp(offset)
	for _, span := range gateway {
		span.SetStartTimestamp(span.StartTimestamp() + shift)
		span.SetEndTimestamp(span.EndTimestamp() + shift)
	}
	return td
}
