package main

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/stdout/stdouttrace"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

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
	Low                          genaiguard.Usage
	High                         *genaiguard.Usage
	Cost                         float64
	MissingCalls                 int `json:"missing_calls"`
	Billed                       map[string]json.RawMessage
	Unread                       []unreadScope
	SuggestedDialects            string         `json:"suggested_dialects"`
	RepeatedSpans                int            `json:"repeated_spans"`
	ToolCallIDs                  map[string]int `json:"tool_call_ids"`
	Violations                   []struct {
		Rule     string
		SpanName string `json:"span_name"`
	}
}

type unreadScope struct {
	Scope string
	Keys  []string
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

// startSpan starts a span that lasts a second from its start, which is in RFC 3339.
type startSpan func(ctx context.Context, name, start string, attrs ...attribute.KeyValue) context.Context

// record returns a file with the spans that write starts, as the SDK's console exporter prints them.
func record(t *testing.T, scope string, write func(start startSpan)) string {
	var printed strings.Builder
	provider := sdktrace.NewTracerProvider(
		sdktrace.WithSyncer(must(stdouttrace.New(stdouttrace.WithWriter(&printed)))),
		sdktrace.WithResource(resource.NewSchemaless(attribute.String("tenant", "house"), attribute.String("region", "eu"))),
	)
	write(func(ctx context.Context, name, start string, attrs ...attribute.KeyValue) context.Context {
		at := must(time.Parse(time.RFC3339, start))
		ctx, span := provider.Tracer(scope).Start(ctx, name, trace.WithTimestamp(at), trace.WithAttributes(attrs...))
		span.End(trace.WithTimestamp(at.Add(time.Second)))
		return ctx
	})
	return save(t.TempDir(), "spans.json", printed.String())
}
