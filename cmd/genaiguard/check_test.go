package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/cmd/genaiguard/internal/tracefile"
)

func TestTheManualShowsRealOutput(t *testing.T) {
	examples := regexp.MustCompile("(?s)\\$ genaiguard (.*?)\n(.*?)```").FindAllStringSubmatch(contents("../../docs/cli.md"), -1)
	if len(examples) == 0 {
		t.Fatal("docs/cli.md has no example")
	}
	t.Chdir("../..")
	for _, example := range examples {
		got := execute(t, nil, strings.Fields(example[1])...)
		if diff := cmp.Diff(example[2], got.out+got.err); diff != "" {
			t.Errorf("%s (-docs/cli.md +output):\n%s", example[1], diff)
		}
	}
}

func TestExitCodes(t *testing.T) {
	for _, c := range []struct {
		args string
		code int
		text string
	}{
		{"check " + clean, exitClean, "No violations in 1 trace"},
		{"check " + doubled + " --action usage_double_counted=ignore", exitClean, "2.00x"},
		{"check --action usage_missing=flag,tool_call_id_unverified=flag " + clean, exitFaults, "tool_call_id_unverified"},
		{"check -format json -traces=1 " + clean, exitClean, `"clean": true`},
		{"check --accounting root_only " + doubled, exitFaults, "2 violations"},
		{"check ../../testdata/shapes/mixed-root-and-children.json", exitFaults, "The total is ambiguous"},

		{"check --billed-input 304 --billed-output 34 " + clean, exitClean, "matches the invoice within 5%"},
		{"check --billed-input 319 " + clean, exitClean, "matches"},
		{"check --billed-input 321 " + clean, exitFaults, "differs from the invoice by more than 5%"},
		{"check --billed-output 0 " + clean, exitFaults, "differs"},
		{"check --billed-input 321 --tolerance 10% " + clean, exitClean, "within 10%"},
		{"check --billed-input 321 --tolerance 0.1 " + clean, exitClean, "within 10%"},

		{"", exitUnusable, "Usage:"},
		{"--help", exitClean, "Usage:"},
		{"fix --help", exitClean, "--output"},
		{"inspect", exitUnusable, "use check, report, fix or run"},
		{"check --colour", exitUnusable, "unknown flag"},
		{"check --format yaml", exitUnusable, "use text or json"},
		{"check --mode gentle", exitUnusable, "lenient, strict, observe"},
		{"check --accounting best", exitUnusable, "by_evidence"},
		{"check --action ignore", exitUnusable, "rule=action"},
		{"check --action usage=ignore", exitUnusable, "unknown rule"},
		{"check --action usage_missing=drop", exitUnusable, "unknown action"},
		{"check --billed-input 1,200", exitUnusable, "digits only"},
		{"check --billed-input -1", exitUnusable, "digits only"},
		{"check --billed-input 1 --tolerance 5", exitUnusable, "such as 5%"},
		{"check --tolerance 5% " + clean, exitUnusable, "needs --billed-input"},
		{"fix --aggregate-prefix gen_ai.usage. " + clean, exitUnusable, "would still be counted"},
		{"report --by model,,day", exitUnusable, "is empty, given twice"},
		{"report --by cost", exitUnusable, "the name of another column"},
		{"report --since 01/02/2026", exitUnusable, "--since: \"01/02/2026\" is no time"},
		{"report --since 2026-03-01 --until 2026-03-01", exitUnusable, "must be before --until"},
		{"report --time-zone Mars", exitUnusable, "such as UTC"},
		{"run --dialects absent.yaml -- true", exitUnusable, "absent.yaml"},
		{"check absent.json", exitUnusable, "genaiguard: absent.json: "},
	} {
		t.Run(c.args, func(t *testing.T) { execute(t, nil, strings.Fields(c.args)...).want(t, c.code, c.text) })
	}
}

func TestUnusableInputIsNeverATotal(t *testing.T) {
	for text, message := range map[string]string{
		"":                                    "the input is empty",
		`{"name":"x"}`:                        "line 1 (byte 0): not a trace format",
		`{"resourceSpans":[]}`:                "it holds no spans",
		`{"resourceLogs":[]}`:                 "it holds no spans",
		"[]":                                  "it holds no spans",
		"[" + doubledLines()[0] + `,{"resour`: "line 2",
		doubledLines()[0] + `{"resour}}"}`:    "line 2",
	} {
		path := save(t.TempDir(), "bad.json", text)
		if got := execute(t, nil, "check", path).want(t, exitUnusable, path+": "+message); got.out != "" {
			t.Errorf("a report came with the error:\n%s", got.out)
		}
	}
}

func TestInputWithoutGenAISpansSaysSo(t *testing.T) {
	const plain = `{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":"0102030405060708090a0b0c0d0e0f10","spanId":"0102030405060708"}]}]}]}`
	for _, format := range []string{"text", "json"} {
		execute(t, strings.NewReader(plain), "check", "--format", format).want(t, exitClean, "No GenAI span")
	}
	execute(t, strings.NewReader(plain), "check", "--billed-input", "9").want(t, exitFaults, "No GenAI span", "differs")
}

func TestAgentsWithoutAnyCountSaySo(t *testing.T) {
	for _, args := range [][]string{{"check"}, {"check", "--format", "json"}, {"report"}} {
		execute(t, nil, append(args, "--action", "tool_call_id_orphaned=ignore", "../../testdata/recorded/maf-streaming-default.json")...).want(t, exitClean, "No span has a token count")
	}
}

func TestATraceMayBeSpreadOverFilesAndRepeated(t *testing.T) {
	folder, lines := t.TempDir(), doubledLines()
	save(folder, "b.jsonl", lines[0]+lines[1]+lines[0])
	save(folder, "older/a.json.1", lines[2])
	save(folder, "README.md", "not traces")
	save(folder, ".cache/x.json", "not traces")
	link := filepath.Join(t.TempDir(), "link")
	must(0, os.Symlink(folder, link))

	got := checkJSON(t, strings.NewReader(lines[3]+lines[2]), link, "-")
	if got.PlainSum != doubledSum || got.Total != doubledTotal || got.RepeatedSpans != 2 || len(got.Violations) != 1 {
		t.Errorf("got %+v", got)
	}
	execute(t, strings.NewReader(lines[3]), "check", folder, "-").want(t, exitFaults, "skipped 1 file", "README.md", "1 repeat")
	execute(t, nil, "check", t.TempDir()).want(t, exitUnusable, "no trace file")
}

func TestWorstTracesComeFirst(t *testing.T) {
	const traces = 1500
	var input strings.Builder
	for i := range traces {
		// Sizes rise and fall, so the worst are neither first nor last.
		tokens := 1 + i*7%traces
		usage := fmt.Sprintf(`"traceId":"%032d","attributes":[{"key":"gen_ai.usage.input_tokens","value":{"intValue":%d}}]`, tokens, tokens)
		fmt.Fprintf(&input, `{"resourceSpans":[{"scopeSpans":[{"spans":[{"spanId":"0000000000000002","parentSpanId":"0000000000000001",%s},`+
			`{"spanId":"0000000000000001",%s}]}]}]}`+"\n", usage, usage)
	}
	got := execute(t, strings.NewReader(input.String()), "check", "--traces", "2").
		want(t, exitFaults, "Counted total 1,125,750", "1,500  usage_double_counted  (no scope)", "1,498 traces with violations not drawn")
	want := []string{fmt.Sprintf("Trace %032d", 1500), fmt.Sprintf("Trace %032d", 1499)}
	if diff := cmp.Diff(want, regexp.MustCompile(`Trace \d+`).FindAllString(got.out, -1)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestTextFromSpansCannotDriveTheTerminal(t *testing.T) {
	const name = "a\x1b[2J\r\x7f\u009b\u202e\U000e0001\"\\z"
	traces := parse(contents(doubled))
	for _, scope := range tracefile.Scopes(traces) {
		scope.Scope().SetName(name)
	}
	for _, span := range tracefile.Spans(traces) {
		span.SetName(name)
		span.Attributes().PutStr("gen_ai.request.model", name)
	}
	path := save(t.TempDir(), "traces.json", asLine(traces))
	for _, got := range []result{
		execute(t, nil, "check", path).want(t, exitFaults),
		execute(t, nil, "check", "--format", "json", path).want(t, exitFaults),
		execute(t, nil, "check", name).want(t, exitUnusable),
	} {
		if strings.ContainsAny(got.out+got.err, "\x1b\r\x7f\u009b\u202e\U000e0001") {
			t.Errorf("control characters in %q", got.out+got.err)
		}
	}
	if got := checkJSON(t, nil, path).Violations[0].SpanName; got != name {
		t.Errorf("JSON gives the name as %q", got)
	}
}

func TestRootOnlyKeepsTheSameTotal(t *testing.T) {
	got := checkJSON(t, nil, "--accounting=root-only", doubled, clean)
	if want := (genaiguard.Usage{InputTokens: 280 + 304, OutputTokens: 46 + 34}); got.Total != want {
		t.Errorf("got %v, want %v", got.Total, want)
	}
}

type brokenWriter struct{}

func (brokenWriter) Write([]byte) (int, error) { return 0, errors.New("disk full") }

func TestAFailedWriteIsAnError(t *testing.T) {
	for _, command := range []string{"check", "fix"} {
		var complaints strings.Builder
		code := run(t.Context(), []string{command, clean}, console{nil, brokenWriter{}, &complaints})
		result{code: code, err: complaints.String()}.want(t, exitUnusable, "standard output: disk full")
	}
}

func TestProgressStartsLateAndStaysSparseInALog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		p := newProgress(&log, "read", nil)
		for range 24 {
			must(io.WriteString(p, strings.Repeat("x", 1e6)))
			p.show()
			time.Sleep(time.Second / 2)
		}
		p.clear()
		if diff := cmp.Diff("genaiguard: read 3 MB\ngenaiguard: read 23 MB\n", log.String()); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	})
}
