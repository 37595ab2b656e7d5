package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestAFolderMayHoldOtherFiles(t *testing.T) {
	for name, text := range map[string]string{
		"rotated.jsonl": "",
		"package.json":  `{"name":"app","data":{"a":1},"scripts":{"test":"x"}}`,
		"tsconfig.json": "{\"a\": 1, // a comment\n}",
		"results.json":  `{"errors":["x"],"batches":3,"processes":{"a":1},"spans":[{"start":1}]}`,
		"report.json":   execute(t, nil, "check", "--format", "json", doubled).out,
		"numbers.json":  "[1, 2]",
		"model.pb":      "\x08\x01\x00",
		"logs.pb":       "\x0a\x08\x12\x7fabcdef",
		"server.log.gz": "started\n",
	} {
		t.Run(name, func(t *testing.T) {
			folder := t.TempDir()
			save(folder, "traces.json", contents(doubled))
			other := save(folder, name, text)
			if got := checkJSON(t, nil, folder); got.Total != doubledTotal || got.Incomplete {
				t.Errorf("got %+v", got)
			}
			fixed := execute(t, nil, "fix", folder).want(t, exitClean, "skipped "+other+": ")
			if diff := cmp.Diff(execute(t, nil, "fix", doubled).out, fixed.out); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
			execute(t, nil, "check", folder, other).want(t, exitUnusable, other)
		})
	}
}

func TestADamagedTraceFileInAFolderIsNeverSkipped(t *testing.T) {
	for _, text := range []string{
		`{"resourceSpans":[{,}]}`,
		`{"TraceId":"1","SpanAttributes":{,}}`,
		doubledLines()[0] + `{"name":"app"}`,
	} {
		folder := t.TempDir()
		save(folder, "good.json", contents(clean))
		damaged := save(folder, "damaged.json", text)
		execute(t, nil, "check", folder).want(t, exitUnusable, "genaiguard: "+damaged+": line")
	}
}

func TestAFolderOfOtherFilesOnlyIsUnusable(t *testing.T) {
	folder := t.TempDir()
	for i := range 12 {
		save(folder, fmt.Sprint(i, ".json"), "")
	}
	execute(t, nil, "check", folder).want(t, exitUnusable, "skipped 2 more files", "no input holds a span")
}

func TestTheProjectsOwnRecordingsAreAUsableFolder(t *testing.T) {
	execute(t, nil, "check", "../../testdata/recorded").want(t, exitFaults, "expected.json", "Counted total")
}

func TestACutFileIsReportedAsIncomplete(t *testing.T) {
	whole := strings.Join(doubledLines(), "")
	folder := t.TempDir()
	path := save(folder, "traces.jsonl", whole+`{"resourceSpans":[{"sco`)
	for _, input := range []string{folder, path} {
		if got := checkJSON(t, nil, input); got.Total != doubledTotal || !got.Incomplete || !got.Ambiguous {
			t.Errorf("got %+v", got)
		}
		execute(t, nil, "check", input).want(t, exitFaults, "The total is incomplete: "+path+": line 5")
		if got := execute(t, nil, "fix", input).want(t, exitClean, "the output is incomplete"); standardSum(got.out) != doubledTotal {
			t.Errorf("fix wrote %s", got.out)
		}
	}

	begun := save(folder, "traces.jsonl", `{"resour`)
	execute(t, nil, "check", folder, clean).want(t, exitClean, "The total is incomplete")
	execute(t, nil, "check", begun, clean).want(t, exitUnusable, "cut short")
	execute(t, nil, "check", folder).want(t, exitUnusable, "cut short")
}

func TestTemposPartialStatusMakesTheTotalIncomplete(t *testing.T) {
	for status, want := range map[string]bool{"PARTIAL": true, "COMPLETE": false} {
		response := `{"trace":` + contents(clean) + `,"status":"` + status + `"}`
		if got := checkJSON(t, strings.NewReader(response)); got.Incomplete != want || got.Ambiguous != want {
			t.Errorf("%s: got %+v", status, got)
		}
	}
}
