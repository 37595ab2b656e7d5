package genaiguardprocessor

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

// recording is a file of the repository's test traces.
type recording struct {
	name  string
	spans ptrace.Traces
	total [2]int64
}

func loadRecordings(t *testing.T) (all []recording) {
	for _, dir := range []string{"../../testdata/recorded", "../../testdata/shapes"} {
		text, err := os.ReadFile(filepath.Join(dir, "expected.json"))
		must(t, err)
		var expected map[string]struct{ Total [2]int64 }
		must(t, json.Unmarshal(text, &expected))
		for _, name := range slices.Sorted(maps.Keys(expected)) {
			text, err := os.ReadFile(filepath.Join(dir, name))
			must(t, err)
			td, err := new(ptrace.JSONUnmarshaler).UnmarshalTraces(text)
			must(t, err)
			all = append(all, recording{name, td, expected[name].Total})
		}
	}
	return all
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

// inEveryOrder sends td one span a batch, and checks that each comes out and that they sum to total.
func inEveryOrder(t *testing.T, td ptrace.Traces, total [2]int64) {
	shuffled := func(seed uint64) func([]ptrace.Traces) {
		return func(b []ptrace.Traces) {
			rand.New(rand.NewPCG(seed, seed)).Shuffle(len(b), func(i, j int) { b[i], b[j] = b[j], b[i] })
		}
	}
	for name, reorder := range map[string]func([]ptrace.Traces){
		"forward":   func([]ptrace.Traces) {},
		"reverse":   slices.Reverse[[]ptrace.Traces],
		"shuffle 1": shuffled(1),
		"shuffle 2": shuffled(2),
		"shuffle 3": shuffled(3),
	} {
		for ending, wait := range map[string]time.Duration{"quiet": untilQuiet, "shutdown": 0} {
			synctest.Test(t, func(t *testing.T) {
				h, batches := start(t, ""), oneSpanEach(td)
				reorder(batches)
				for _, batch := range batches {
					must(t, h.processor.ConsumeTraces(t.Context(), batch))
				}
				pass(wait)
				h.shutdown()
				equal(t, name+", "+ending+": spans", h.delivered(), namesIn(td))
				equal(t, name+", "+ending+": sum", plainSum(h.output()), total)
			})
		}
	}
}

func TestEveryTestTraceReachesItsTotal(t *testing.T) {
	for _, r := range loadRecordings(t) {
		t.Run(r.name, func(t *testing.T) { inEveryOrder(t, r.spans, r.total) })
		t.Run(r.name+"/after SDK guards", func(t *testing.T) { inEveryOrder(t, throughSDKGuards(t, r.spans), r.total) })
	}
}

func TestTwoInstancesWithTracesSplitByID(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		instances := [2]*harness{start(t, ""), start(t, "")}
		var want, got [2]int64
		for n, r := range loadRecordings(t) {
			want[0], want[1] = want[0]+r.total[0], want[1]+r.total[1]
			for _, batch := range oneSpanEach(r.spans) {
				span := batch.ResourceSpans().At(0).ScopeSpans().At(0).Spans().At(0)
				id := span.TraceID()
				id[0] = byte(n) // some files share ids
				span.SetTraceID(id)
				must(t, instances[(id[0]+id[15])%2].processor.ConsumeTraces(t.Context(), batch))
			}
		}
		pass(untilQuiet)
		for _, h := range instances {
			sum := plainSum(h.output())
			equal(t, "the instance has a share", sum[0] > 0, true)
			got[0], got[1] = got[0]+sum[0], got[1]+sum[1]
		}
		equal(t, "sum over both", got, want)
	})
}
