package main

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/cmd/genaiguard/internal/tracefile"
)

const (
	// doubled is an agent that repeats the usage of its two model calls.
	doubled = "../../testdata/recorded/trpc-single.json"
	clean   = "../../testdata/recorded/adk-single.json"
)

var (
	doubledSum   = genaiguard.Usage{InputTokens: 560, OutputTokens: 92}
	doubledTotal = genaiguard.Usage{InputTokens: 280, OutputTokens: 46}
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type result struct {
	code     int
	out, err string
}

func execute(t *testing.T, stdin io.Reader, args ...string) result {
	t.Helper()
	var out, err strings.Builder
	code := run(t.Context(), args, console{stdin, &out, &err})
	return result{code, out.String(), err.String()}
}

func (r result) want(t *testing.T, code int, texts ...string) result {
	t.Helper()
	if r.code != code {
		t.Fatalf("exit %d, want %d:\n%s%s", r.code, code, r.out, r.err)
	}
	for _, text := range texts {
		if !strings.Contains(r.out+r.err, text) {
			t.Errorf("no %q in:\n%s%s", text, r.out, r.err)
		}
	}
	return r
}

// report is read as a user's script would read it, without the command's own types.
type report struct {
	Clean, Ambiguous, Incomplete bool
	PlainSum                     genaiguard.Usage `json:"plain_sum"`
	Total                        genaiguard.Usage
	RepeatedSpans                int            `json:"repeated_spans"`
	ToolCallIDs                  map[string]int `json:"tool_call_ids"`
	Violations                   []struct {
		Rule     string
		SpanName string `json:"span_name"`
	}
}

func checkJSON(t *testing.T, stdin io.Reader, args ...string) (r report) {
	t.Helper()
	got := execute(t, stdin, append([]string{"check", "--format", "json"}, args...)...)
	if err := json.Unmarshal([]byte(got.out), &r); err != nil {
		t.Fatalf("%v: %s", err, got.err)
	}
	if r.Clean != (got.code == exitClean) {
		t.Errorf("clean is %v, but the exit code is %d", r.Clean, got.code)
	}
	return r
}

func contents(path string) string { return string(must(os.ReadFile(path))) }

func parse(text string) ptrace.Traces {
	return must(new(ptrace.JSONUnmarshaler).UnmarshalTraces([]byte(text)))
}

func asLine(traces ptrace.Traces) string {
	var line strings.Builder
	return must(&line, tracefile.WriteJSON(&line, traces)).String()
}

func save(folder, name, text string) string {
	path := filepath.Join(folder, name)
	must(0, os.MkdirAll(filepath.Dir(path), 0o700))
	return must(path, os.WriteFile(path, []byte(text), 0o600))
}

// doubledLines returns each span of the doubled trace as a document of its own.
func doubledLines() (lines []string) {
	for scope, span := range tracefile.Spans(parse(contents(doubled))) {
		traces := ptrace.NewTraces()
		group := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty()
		group.Scope().SetName(scope)
		span.CopyTo(group.Spans().AppendEmpty())
		lines = append(lines, asLine(traces))
	}
	return lines
}
