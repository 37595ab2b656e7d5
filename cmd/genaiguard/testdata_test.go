package main

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/cmd/genaiguard/internal/tracefile"
)

type expectation struct {
	Billed, Total [2]int64
	CacheRead     *int64 `json:"cache_read"`
	CacheWrite    *int64 `json:"cache_write"`
	Reasoning     *int64
	Doubt         *bool
	ToolIDs       map[string]int `json:"tool_ids"`
}

func expectations(folder string) (byFile map[string]expectation) {
	must(0, json.Unmarshal([]byte(contents(filepath.Join(folder, "expected.json"))), &byFile))
	return byFile
}

func TestTestdata(t *testing.T) {
	for _, folder := range []string{"../../testdata/recorded", "../../testdata/shapes", "../../testdata/conformance"} {
		for name, want := range expectations(folder) {
			t.Run(name, func(t *testing.T) {
				before, after := checkAndFix(t, filepath.Join(folder, name), want.Total)
				want.compare(t, "check", before)
				want.compare(t, "after fix", after)
				if diff := cmp.Diff(want.ToolIDs, before.ToolCallIDs, cmpopts.EquateEmpty()); want.ToolIDs != nil && diff != "" {
					t.Errorf("tool-call ids (-want +got):\n%s", diff)
				}
			})
		}
	}
}

func (want expectation) compare(t *testing.T, stage string, got report) {
	t.Helper()
	details := got.Total
	for count, billed := range map[*int64]*int64{
		&details.CacheReadTokens: want.CacheRead, &details.CacheWriteTokens: want.CacheWrite, &details.ReasoningTokens: want.Reasoning,
	} {
		if billed != nil {
			*count = *billed
		}
	}
	if got.Total != details {
		t.Errorf("%s: got %v, want %v", stage, got.Total, details)
	}
	if want.Doubt != nil && got.Ambiguous != *want.Doubt && (got.Ambiguous || want.Total != want.Billed) {
		t.Errorf("%s: ambiguous is %v", stage, got.Ambiguous)
	}
	for _, unread := range got.Unread {
		// The application that recorded Eino's files wrote a count of its own.
		if !slices.Equal(unread.Keys, []string{"probe.message_prompt_tokens"}) {
			t.Errorf("%s: a known emitter has unread counts: %v", stage, unread)
		}
	}
}

func TestPublicTraces(t *testing.T) { checkIndexedFolder(t, "GENAIGUARD_PUBLIC_TRACES") }

func TestPublicExports(t *testing.T) { checkIndexedFolder(t, "GENAIGUARD_PUBLIC_EXPORTS") }

// Other projects' files cannot be kept here. Their folder has an INDEX.tsv with each file's total.
func checkIndexedFolder(t *testing.T, variable string) {
	folder := os.Getenv(variable)
	if folder == "" {
		t.Skip(variable, "is not set")
	}
	index := csv.NewReader(strings.NewReader(contents(filepath.Join(folder, "INDEX.tsv"))))
	index.Comma = '\t'
	rows := must(index.ReadAll())
	if len(rows) < 2 {
		t.Fatal("INDEX.tsv lists no file")
	}
	for _, row := range rows[1:] {
		cell := func(column string) string { return row[slices.Index(rows[0], column)] }
		t.Run(cell("file"), func(t *testing.T) {
			checkAndFix(t, filepath.Join(folder, cell("file")), [2]int64{
				must(strconv.ParseInt(cell("input_tokens"), 10, 64)), must(strconv.ParseInt(cell("output_tokens"), 10, 64)),
			})
		})
	}
}

// checkAndFix wants the total from check, from report's rows, from a check of fix's output, and from a plain sum of that output.
func checkAndFix(t *testing.T, path string, total [2]int64) (before, after report) {
	t.Helper()
	before = checkJSON(t, nil, path)
	fixed := execute(t, nil, "fix", path).want(t, exitClean).out
	after = checkJSON(t, strings.NewReader(fixed))
	for source, got := range map[string]genaiguard.Usage{"check": before.Total, "check after fix": after.Total, "a plain sum after fix": standardSum(fixed)} {
		if [2]int64{got.InputTokens, got.OutputTokens} != total {
			t.Errorf("%s gives %v, want %v", source, got, total)
		}
	}
	rows, cost := sumOfRows(t, "--by", "day,model,agent,service.name", path)
	if rows != before.Total || !cmp.Equal([]float64{cost, after.Cost}, []float64{before.Cost, before.Cost}, cmpopts.EquateApprox(0, 1e-8)) {
		t.Errorf("check gives %v at a cost of %v, and %v after fix, but report gives %v at %v", before.Total, before.Cost, after.Cost, rows, cost)
	}
	for _, v := range after.Violations {
		if v.Rule == "usage_double_counted" || v.Rule == "usage_duplicate_call" {
			t.Errorf("after fix: %+v", v)
		}
	}
	return before, after
}

func sumOfRows(t *testing.T, args ...string) (sum genaiguard.Usage, cost float64) {
	t.Helper()
	var rows []struct {
		genaiguard.Usage
		Cost float64
	}
	must(0, json.Unmarshal([]byte(execute(t, nil, append([]string{"report", "--format", "json"}, args...)...).want(t, exitClean).out), &rows))
	var totals genaiguard.Totals
	for _, row := range rows {
		totals.Add(genaiguard.Totals{Counted: row.Usage, Cost: row.Cost})
	}
	return totals.Counted, totals.Cost
}

// standardSum is what a backend makes of JSON lines.
func standardSum(lines string) (sum genaiguard.Usage) {
	for line := range strings.Lines(lines) {
		for _, span := range tracefile.Spans(parse(line)) {
			values := span.Attributes().AsRaw()
			count := func(key string) int64 {
				n, _ := strconv.ParseFloat(fmt.Sprint(values[key]), 64) // zero when absent
				return int64(n)
			}
			sum.InputTokens += count("gen_ai.usage.input_tokens")
			sum.OutputTokens += count("gen_ai.usage.output_tokens")
		}
	}
	return sum
}
