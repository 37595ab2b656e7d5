package main

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel/attribute"

	"github.com/genaiguard/genaiguard"
)

// unknownEmitter has a run that repeats the usage of its call, which is in JSON.
func unknownEmitter(t *testing.T, scope string) string {
	return record(t, scope, func(start startSpan) {
		const at = "2026-03-01T00:00:00Z"
		run := start(t.Context(), "run", at, attribute.Int("acme.tokens.in", 100), attribute.String("acme.tokens.out", "10"), attribute.Int("acme.max_tokens", 512))
		start(run, "ask", at, attribute.String("acme.usage", `{"prompt_tokens": 100, "completion_tokens": 10}`))
	})
}

var unknownTotal = genaiguard.Usage{InputTokens: 100, OutputTokens: 10}

func TestNeverACleanZero(t *testing.T) {
	path := unknownEmitter(t, "acme")
	got := checkJSON(t, nil, path)
	want := []unreadScope{{"acme", []string{"acme.tokens.in", "acme.tokens.out", "acme.usage#completion_tokens", "acme.usage#prompt_tokens"}}}
	if diff := cmp.Diff(want, got.Unread); diff != "" || got.Clean || got.High != nil {
		t.Errorf("%+v (-want +got):\n%s", got, diff)
	}
	execute(t, nil, "report", path).want(t, exitFaults, "Nothing was counted", "acme.tokens.in")
	execute(t, nil, "fix", path).want(t, exitClean, "Nothing was counted", "acme.tokens.in")
	execute(t, nil, "check", path, clean).want(t, exitClean, "the total may be too low", "acme.tokens.in")
}

func TestThePrintedDialectWorksAsItStands(t *testing.T) {
	for _, scope := range []string{"acme", "@a: [b] #\"c\"\x1b\u202e\U000e0001"} {
		path := unknownEmitter(t, scope)
		text := execute(t, nil, "check", path).want(t, exitFaults, "Nothing was counted").out
		_, printed, _ := strings.Cut(text, "FILE:\n\n")
		if inJSON := checkJSON(t, nil, path).SuggestedDialects; inJSON != printed || strings.ContainsAny(text, "\x1b\u202e") {
			t.Errorf("the text has %q, and the JSON %q", text, inJSON)
		}
		dialects := save(t.TempDir(), "dialects.yaml", printed)
		if got := checkJSON(t, nil, "--dialects", dialects, path); got.Total != unknownTotal || len(got.Unread) > 0 {
			t.Errorf("with\n%sgot %+v", printed, got)
		}
		rows, _ := sumOfRows(t, "--dialects", dialects, path)
		fixed := execute(t, nil, "fix", "--dialects", dialects, path).want(t, exitClean).out
		if sum := standardSum(fixed); rows != unknownTotal || sum != unknownTotal {
			t.Errorf("report gives %v, and fix %v", rows, sum)
		}
		if got := checkJSON(t, strings.NewReader(fixed)); got.Total != unknownTotal || len(got.Unread) > 0 {
			t.Errorf("after fix: %+v", got)
		}
	}
}

func TestFormsOfADialectFile(t *testing.T) {
	path := unknownEmitter(t, "acme")
	for _, text := range []string{
		"- {input: acme.tokens.in, output: [acme.tokens.out]}",
		"\ufeff# ours\r\ndialects:\r\n  - input: acme.tokens.in\r\n    output:\r\n      - acme.tokens.out\r\n",
		`[{"scope": "ac", "below_version": 1.10, "input": "acme.tokens.in", "output": "acme.tokens.out"}]`,
		"- &a {scope: other, input: &in acme.tokens.in}\n- {<<: *a, scope: acme, input: *in, output: acme.tokens.out}",
		"- {scope: other, input: x}\n---\n- {input: acme.tokens.in, output: acme.tokens.out}",
	} {
		if got := checkJSON(t, nil, "--dialects", save(t.TempDir(), "d.yaml", text), path); got.Total != unknownTotal {
			t.Errorf("%q gives %v", text, got.Total)
		}
	}
}

func TestABadDialectFileIsRefused(t *testing.T) {
	for text, message := range map[string]string{
		"":                                  "must hold a list of dialects",
		"dialects:":                         "line 1: it must hold a list",
		"dialect: []":                       `line 1: unknown field "dialect"`,
		"- input: a\n  outputs: b":          `line 2: unknown field "outputs": use agent_name,`,
		"- a":                               "line 1: a dialect must be a map",
		"- {input: a, input: b}":            "each field once",
		"- input: {a: b}":                   "input must be a string or a list of strings",
		"- input_leaves_out_cache: maybe":   "must be true or false",
		"- input: a\n- {name: x, scope: y}": `line 2: dialect "x": input: the dialect says nothing`,
		"- input: [a":                       "yaml: line 1",
	} {
		execute(t, nil, "check", "--dialects", save(t.TempDir(), "d.yaml", text), clean).want(t, exitUnusable, "d.yaml", message)
	}
}

func TestADialectMayDependOnTheScopesVersion(t *testing.T) {
	const line = `{"resourceSpans":[{"scopeSpans":[{"scope":{"name":"acme","version":"1.9.0"},"spans":[{"traceId":"0102030405060708090a0b0c0d0e0f10",` +
		`"spanId":"0102030405060708","attributes":[{"key":"n","value":{"intValue":"5"}}]}]}]}]}`
	for version, want := range map[string]int64{"1.10": 5, "1.9": 0} {
		dialects := save(t.TempDir(), "d.yaml", "- {scope: acme, input: n, below_version: "+version+"}")
		if got := checkJSON(t, strings.NewReader(line), "--dialects", dialects).Total.InputTokens; got != want {
			t.Errorf("below %s: got %d, want %d", version, got, want)
		}
	}
}

func TestTheManualsDialectsAreValid(t *testing.T) {
	_, shown, _ := strings.Cut(contents("../../docs/cli.md"), "```yaml\ndialects:\n")
	shown, _, _ = strings.Cut(shown, "```")
	got := checkJSON(t, nil, "--dialects", save(t.TempDir(), "d.yaml", shown), "testdata/unknown-emitter.json")
	if want := (genaiguard.Usage{InputTokens: 120, OutputTokens: 12}); got.Total != want {
		t.Errorf("got %v, want %v", got.Total, want)
	}
}
