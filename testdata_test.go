package genaiguard_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/internal/recorded"
)

func eachFile(t *testing.T, test func(*testing.T, recorded.File)) {
	for _, folder := range []string{"testdata/recorded", "testdata/shapes"} {
		files, err := recorded.Load(folder)
		must(t, err)
		if len(files) == 0 {
			t.Fatalf("%s lists no file", folder)
		}
		for _, file := range files {
			t.Run(file.Name, func(t *testing.T) { test(t, file) })
		}
	}
}

// verdictsOn counts the collision rules and the id verdicts that spans show. The
// guard must have flagged unverified ids.
func verdictsOn(spans []genaiguard.Span) (usageRules, toolIDs map[string]int) {
	usageRules, toolIDs = map[string]int{}, map[string]int{}
	for _, s := range spans {
		verdict := ""
		if valueOf(s.Attributes, toolIDKey).AsString()+valueOf(s.Attributes, "ai.toolCall.id").AsString() != "" {
			verdict = "joined"
		}
		for _, rule := range flagsOn(s.Attributes) {
			if name, ok := strings.CutPrefix(rule, "tool_call_id_"); ok {
				verdict = name
			} else if rule != "usage_missing" {
				usageRules[rule]++
			}
		}
		if verdict != "" {
			toolIDs[verdict]++
		}
	}
	return usageRules, toolIDs
}

func checkFile(t *testing.T, file recorded.File, out []genaiguard.Span) {
	t.Helper()
	usageRules, toolIDs := verdictsOn(out)
	check(t, "spans", sortedIDs(out), sortedIDs(file.Spans))
	check(t, "total", sum(out), file.Total)
	check(t, "usage rules", usageRules, file.UsageRules)
	check(t, "tool ids", toolIDs, file.ToolIDs)
}

var flagUnverified = genaiguard.WithAction(genaiguard.ToolCallIDUnverified, genaiguard.Flag)

func TestTestdata(t *testing.T) {
	eachFile(t, func(t *testing.T, file recorded.File) {
		for _, player := range []recorded.Player{{}, {LateAttributes: true}, {StartAllFirst: true}, {LateAttributes: true, StartAllFirst: true}} {
			t.Run(fmt.Sprintf("%+v", player), func(t *testing.T) {
				checkFile(t, file, guarded(t, player, file.Spans, flagUnverified))
			})
		}
	})
}

func TestTestdataThroughTwoGuards(t *testing.T) {
	eachFile(t, func(t *testing.T, file recorded.File) {
		for _, player := range []recorded.Player{{}, {FlushEach: true}} {
			sink := tracetest.NewSpanRecorder()
			guards := genaiguard.New(genaiguard.New(sink, flagUnverified), flagUnverified)
			must(t, player.Play(file.Spans, guards).Shutdown(context.Background()))
			check(t, "two guards beside one", attributesByID(exported(sink)), attributesByID(guarded(t, player, file.Spans, flagUnverified)))
		}
	})
}

func TestTestdataWithAFlushAfterEverySpan(t *testing.T) {
	eachFile(t, func(t *testing.T, file recorded.File) {
		for _, player := range []recorded.Player{{FlushEach: true}, {FlushEach: true, LateAttributes: true, StartAllFirst: true}} {
			out := guarded(t, player, file.Spans)
			check(t, "spans", sortedIDs(out), sortedIDs(file.Spans))
			check(t, "total", sum(out), file.Total)
			check(t, "total after an audit", genaiguard.Audit(out).Counted, file.Total)
		}
	})
}

func TestTestdataInStrictMode(t *testing.T) {
	eachFile(t, func(t *testing.T, file recorded.File) {
		ids := file.ToolIDs
		dirty := len(file.UsageRules)+ids["local"]+ids["duplicate"]+ids["orphaned"] > 0
		guard := genaiguard.New(nil, genaiguard.WithMode(genaiguard.Strict))
		err := recorded.Player{}.Play(file.Spans, guard).Shutdown(context.Background())
		if errors.As(err, new(genaiguard.Violation)) != dirty {
			t.Errorf("dirty is %v, but Shutdown returned %v", dirty, err)
		}
	})
}

func TestTestdataAuditAgreesWithTheProcessor(t *testing.T) {
	eachFile(t, func(t *testing.T, file recorded.File) {
		shuffled := slices.Clone(file.Spans)
		rand.New(rand.NewPCG(1, 2)).Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
		report := genaiguard.Audit(shuffled, flagUnverified)
		checkFile(t, file, applied(file.Spans, report.Edits))
		check(t, "counted", report.Counted, file.Total)
		check(t, "tool ids in the report", report.ToolIDs, file.ToolIDs)
	})
}

// arrive sends spans through an Auditor one at a time, settling after every so many.
func arrive(t testing.TB, spans []genaiguard.Span, settleEvery int, opts ...genaiguard.Option) (out []genaiguard.Span) {
	auditor, err := genaiguard.NewAuditor(opts...)
	must(t, err)
	traces, waiting := map[trace.TraceID]*genaiguard.Trace{}, map[trace.TraceID][]genaiguard.Span{}
	for i, s := range spans {
		if traces[s.TraceID] == nil {
			traces[s.TraceID] = auditor.NewTrace(s.TraceID)
		}
		if traces[s.TraceID].Add(s) {
			waiting[s.TraceID] = append(waiting[s.TraceID], s)
		} else {
			out = append(out, s)
		}
		if (i+1)%settleEvery != 0 && i+1 < len(spans) {
			continue
		}
		for id, held := range waiting {
			for i, edit := range traces[id].Settle(false) {
				held[i].Attributes = edit.Apply(held[i].Attributes)
			}
			out = append(out, held...)
		}
		clear(waiting)
	}
	return out
}

func TestTestdataArrivingOverTime(t *testing.T) {
	eachFile(t, func(t *testing.T, file recorded.File) {
		reversed := slices.Clone(file.Spans)
		slices.Reverse(reversed)
		checkFile(t, file, arrive(t, reversed, len(reversed), flagUnverified))
		check(t, "total when every span leaves alone", sum(arrive(t, file.Spans, 1)), file.Total)

		// With every parent gone before its children, not all can be repaired.
		out := arrive(t, reversed, 1)
		if sum(out) != file.Total && !saysAmbiguous(out) {
			t.Errorf("parents first: the total is %v, not %v, and no span says so", sum(out), file.Total)
		}
	})
}
