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
	Total   [2]int64
	ToolIDs map[string]int `json:"tool_ids"`
}

func expectations(folder string) (byFile map[string]expectation) {
	must(0, json.Unmarshal([]byte(contents(filepath.Join(folder, "expected.json"))), &byFile))
	return byFile
}

func TestTestdata(t *testing.T) {
	for _, folder := range []string{"../../testdata/recorded", "../../testdata/shapes"} {
		for name, file := range expectations(folder) {
			t.Run(name, func(t *testing.T) {
				got := checkAndFix(t, filepath.Join(folder, name), genaiguard.Usage{InputTokens: file.Total[0], OutputTokens: file.Total[1]})
				if diff := cmp.Diff(file.ToolIDs, got.ToolCallIDs, cmpopts.EquateEmpty()); diff != "" {
					t.Errorf("tool-call ids (-want +got):\n%s", diff)
				}
			})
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
			checkAndFix(t, filepath.Join(folder, cell("file")), genaiguard.Usage{
				InputTokens:  must(strconv.ParseInt(cell("input_tokens"), 10, 64)),
				OutputTokens: must(strconv.ParseInt(cell("output_tokens"), 10, 64)),
			})
		})
	}
}

// checkAndFix wants the total from check, from a check of fix's output, and from a plain sum of that output.
func checkAndFix(t *testing.T, path string, total genaiguard.Usage) report {
	t.Helper()
	before := checkJSON(t, nil, path)
	fixed := execute(t, nil, "fix", path).want(t, exitClean).out
	after := checkJSON(t, strings.NewReader(fixed))
	if sum := standardSum(fixed); before.Total != total || after.Total != total || sum != total {
		t.Errorf("want %v; check counts %v, and after fix %v, with a plain sum of %v", total, before.Total, after.Total, sum)
	}
	for _, v := range after.Violations {
		if v.Rule == "usage_double_counted" || v.Rule == "usage_duplicate_call" {
			t.Errorf("after fix: %+v", v)
		}
	}
	return before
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
