package genaiguard_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/internal/recorded"
)

var loadTestdata = sync.OnceValues(func() (all []recorded.File, err error) {
	for _, folder := range []string{"testdata/recorded", "testdata/shapes", "testdata/conformance"} {
		files, err := recorded.Load(folder)
		if err != nil {
			return nil, err
		}
		all = append(all, files...)
	}
	return all, nil
})

func eachFile(t *testing.T, test func(*testing.T, recorded.File)) {
	files, err := loadTestdata()
	must(t, err)
	for _, file := range files {
		t.Run(file.Name, func(t *testing.T) { test(t, file) })
	}
}

func eachPlayableFile(t *testing.T, test func(*testing.T, recorded.File)) {
	eachFile(t, func(t *testing.T, file recorded.File) {
		if !file.HasTwoClocks() {
			test(t, file)
		}
	})
}

// verdictsOn counts the collision rules and the accusing id verdicts that spans show.
func verdictsOn(spans []genaiguard.Span) (usageRules, toolIDs map[string]int) {
	usageRules, toolIDs = map[string]int{}, map[string]int{}
	for _, s := range spans {
		for _, rule := range flagsOn(s.Attributes) {
			if name, ok := strings.CutPrefix(rule, "tool_call_id_"); ok {
				toolIDs[name]++
			} else if rule != "usage_missing" && rule != "usage_understated" {
				usageRules[rule]++
			}
		}
	}
	return usageRules, toolIDs
}

func withoutJoined(toolIDs map[string]int) map[string]int {
	flagged := map[string]int{}
	for verdict, count := range toolIDs {
		if verdict != "joined" {
			flagged[verdict] = count
		}
	}
	return flagged
}

// checkFigures holds spans that have been through the guard to a file's figures.
func checkFigures(t *testing.T, how string, file recorded.File, out []genaiguard.Span) {
	t.Helper()
	check(t, how+": spans", sortedIDs(out), sortedIDs(file.Spans))
	check(t, how+": total", sum(out), file.Total)
	check(t, how+": sum of the trace totals", sumOfTraceTotals(out), file.Total)
	got, want := detailsOn(out), file.Details
	for _, figure := range [][2]int64{
		{got.CacheReadTokens, want.CacheReadTokens}, {got.CacheWriteTokens, want.CacheWriteTokens}, {got.ReasoningTokens, want.ReasoningTokens},
	} {
		if figure[1] != 0 && figure[0] != figure[1] {
			t.Errorf("%s: the details are %v, want %v", how, got, want)
		}
	}
}

func checkDoubt(t *testing.T, how string, file recorded.File, out []genaiguard.Span) {
	t.Helper()
	if file.Doubt != nil && saysInDoubt(out) != *file.Doubt && (!*file.Doubt || sum(out) != file.Billed) {
		t.Errorf("%s: in doubt is %v, want %v: %v", how, saysInDoubt(out), *file.Doubt, flaggedIn(out))
	}
}

// checkFile needs a guard that has flagged unverified ids.
func checkFile(t *testing.T, how string, file recorded.File, out []genaiguard.Span) {
	t.Helper()
	checkFigures(t, how, file, out)
	checkDoubt(t, how, file, out)
	usageRules, toolIDs := verdictsOn(out)
	if file.ToolIDs != nil {
		check(t, how+": tool ids", toolIDs, withoutJoined(file.ToolIDs))
	} else if !strings.HasPrefix(file.Name, "adk") { // which makes its ids up
		check(t, how+": real ids that were accused", toolIDs["local"]+toolIDs["orphaned"], 0)
	}
	if file.UsageRules != nil && file.Doubt != nil {
		check(t, how+": usage rules", usageRules, file.UsageRules)
	}
}

var flagUnverified = genaiguard.WithAction(genaiguard.ToolCallIDUnverified, genaiguard.Flag)

func TestTestdata(t *testing.T) {
	eachPlayableFile(t, func(t *testing.T, file recorded.File) {
		for _, player := range []recorded.Player{{}, {LateAttributes: true}, {StartAllFirst: true}, {LateAttributes: true, StartAllFirst: true}} {
			checkFile(t, fmt.Sprintf("%+v", player), file, guarded(t, player, file.Spans, flagUnverified))
		}
	})
}

func TestTestdataThroughTwoGuards(t *testing.T) {
	eachPlayableFile(t, func(t *testing.T, file recorded.File) {
		for _, player := range []recorded.Player{{}, {FlushEach: true}} {
			sink := tracetest.NewSpanRecorder()
			guards := genaiguard.New(genaiguard.New(sink))
			must(t, player.Play(file.Spans, guards).Shutdown(context.Background()))
			check(t, "two guards beside one", attributesByID(exported(sink)), attributesByID(guarded(t, player, file.Spans)))
		}
	})
}

func TestTestdataWithAFlushAfterEverySpan(t *testing.T) {
	eachPlayableFile(t, func(t *testing.T, file recorded.File) {
		unflushed := sum(modelCalls(guarded(t, recorded.Player{}, file.Spans)))
		for _, player := range []recorded.Player{{FlushEach: true}, {FlushEach: true, LateAttributes: true, StartAllFirst: true}} {
			how, out := fmt.Sprintf("%+v", player), guarded(t, player, file.Spans)
			checkFigures(t, how, file, out)
			check(t, how+": total after an audit", countsOf(genaiguard.Audit(out).Counted), file.Total)
			if onCalls := sum(modelCalls(out)); onCalls.InputTokens < unflushed.InputTokens || onCalls.OutputTokens < unflushed.OutputTokens {
				t.Errorf("%s: model calls keep %v, and %v without a flush", how, onCalls, unflushed)
			}
			if !player.LateAttributes {
				checkDoubt(t, how, file, out)
			}
		}
	})
}

func modelCalls(spans []genaiguard.Span) []genaiguard.Span {
	return slices.DeleteFunc(slices.Clone(spans), func(s genaiguard.Span) bool {
		return !slices.Contains([]string{"chat", "generate_content"}, valueOf(s.Attributes, "gen_ai.operation.name").AsString())
	})
}

func TestTestdataInStrictMode(t *testing.T) {
	eachPlayableFile(t, func(t *testing.T, file recorded.File) {
		dirty := len(flaggedIn(guarded(t, recorded.Player{}, file.Spans))) > 0
		guard := genaiguard.New(nil, genaiguard.WithMode(genaiguard.Strict))
		err := recorded.Player{}.Play(file.Spans, guard).Shutdown(context.Background())
		if errors.As(err, new(genaiguard.Violation)) != dirty {
			t.Errorf("a lenient guard flags a span: %v; but Shutdown returned %v", dirty, err)
		}
	})
}

func shuffled(spans []genaiguard.Span, seed uint64) []genaiguard.Span {
	spans = slices.Clone(spans)
	rand.New(rand.NewPCG(seed, 2)).Shuffle(len(spans), func(i, j int) { spans[i], spans[j] = spans[j], spans[i] })
	return spans
}

func TestTestdataByAudit(t *testing.T) {
	eachFile(t, func(t *testing.T, file recorded.File) {
		report := genaiguard.Audit(shuffled(file.Spans, 1), flagUnverified)
		out := applied(file.Spans, report.Edits)
		checkFile(t, "audit", file, out)
		check(t, "counted", countsOf(report.Counted), file.Total)
		if file.ToolIDs != nil {
			check(t, "tool ids in the report", report.ToolIDs, file.ToolIDs)
		}
		again := genaiguard.Audit(out)
		check(t, "an audit of the output", again.Counted, report.Counted)
		if report.Ambiguous {
			checkBounds(t, "audit", report.Totals, file.Billed, file.Name == "voltagent-retry.json")
			checkBounds(t, "an audit of the output", again.Totals, file.Billed, file.Name == "voltagent-retry.json")
		}
	})
}

func TestTestdataArrivingOverTime(t *testing.T) {
	eachFile(t, func(t *testing.T, file recorded.File) {
		reversed := slices.Clone(file.Spans)
		slices.Reverse(reversed)
		checkFile(t, "all at once", file, arrive(t, reversed, len(reversed), flagUnverified))
		for how, spans := range map[string][]genaiguard.Span{
			"in order": file.Spans, "reversed": reversed, "shuffle 1": shuffled(file.Spans, 1), "shuffle 2": shuffled(file.Spans, 2),
		} {
			out := arrivePromptly(t, spans)
			checkFigures(t, how, file, out)
			checkDoubt(t, how, file, out)
			if _, toolIDs := verdictsOn(out); file.ToolIDs != nil &&
				(toolIDs["local"] != file.ToolIDs["local"] || toolIDs["orphaned"] != file.ToolIDs["orphaned"]) {
				t.Errorf("%s: the ids are %v, want %v", how, toolIDs, file.ToolIDs)
			}
			if !file.HasTwoClocks() && how != "in order" {
				checkFigures(t, how+", after a guard", file, arrivePromptly(t, shuffled(guarded(t, recorded.Player{}, file.Spans), uint64(len(how)))))
			}

			// With every span gone before the next comes, not all can be repaired.
			if out := arrive(t, spans, 1); sum(out) != file.Total && !saysInDoubt(out) {
				t.Errorf("%s, each alone: the total is %v, not %v, and no span says so", how, sum(out), file.Total)
			}
		}
	})
}

func TestTestdataWithARestartAfterEverySpan(t *testing.T) {
	eachFile(t, func(t *testing.T, file recorded.File) {
		checkFigures(t, "restored", file, arriveWithRestarts(t, shuffled(file.Spans, 1), false))
	})
}

// storedEdit is a line of a file in testdata/v1: what the first release did to a span.
type storedEdit struct {
	File, Span string
	Moved      map[string]string
	Added      map[string]json.RawMessage
}

func (e *storedEdit) apply(t *testing.T, attrs []attribute.KeyValue) (edited []attribute.KeyValue) {
	for _, kv := range attrs {
		if to, moved := e.Moved[string(kv.Key)]; moved {
			edited = append(edited, attribute.KeyValue{Key: attribute.Key(to), Value: kv.Value})
		} else if e.Added[string(kv.Key)] == nil {
			edited = append(edited, kv)
		}
	}
	for key, text := range e.Added {
		var list []string
		var number int64
		switch {
		case string(text) == "true":
			edited = append(edited, attribute.Bool(key, true))
		case text[0] == '"':
			edited = append(edited, attribute.String(key, strings.Trim(string(text), `"`)))
		case text[0] == '[':
			must(t, json.Unmarshal(text, &list))
			edited = append(edited, attribute.StringSlice(key, list))
		default:
			must(t, json.Unmarshal(text, &number))
			edited = append(edited, attribute.Int64(key, number))
		}
	}
	return edited
}

// Users have stored spans with version 1 of the attributes, so this test is for good.
func TestSpansOfTheFirstReleaseStayReadable(t *testing.T) {
	for _, name := range []string{"lenient-by_evidence", "lenient-by_evidence-flushed"} {
		lines, err := os.Open("testdata/v1/" + name + ".jsonl")
		must(t, err)
		edits := map[string]map[string]*storedEdit{}
		for scanner := bufio.NewScanner(lines); scanner.Scan(); {
			edit := new(storedEdit)
			must(t, json.Unmarshal(scanner.Bytes(), edit))
			file := path.Base(edit.File)
			if edits[file] == nil {
				edits[file] = map[string]*storedEdit{}
			}
			edits[file][edit.Span] = edit
		}
		must(t, lines.Close())

		files, err := loadTestdata()
		must(t, err)
		for _, file := range files {
			ofFile := edits[file.Name]
			if delete(edits, file.Name); ofFile == nil {
				continue
			}
			stored := slices.Clone(file.Spans)
			for i, s := range stored {
				if edit := ofFile[s.SpanID.String()]; edit != nil {
					stored[i].Attributes = edit.apply(t, s.Attributes)
				}
			}
			how := name + ", " + file.Name
			check(t, how+": audit", countsOf(genaiguard.Audit(stored).Counted), file.Total)
			check(t, how+": guard", sum(guarded(t, recorded.Player{}, stored)), file.Total)
			check(t, how+": arriving", sum(arrivePromptly(t, stored)), file.Total)
		}
		check(t, "stored files that are not in testdata", len(edits), 0)
	}
}
