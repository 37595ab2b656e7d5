package render_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/render"
)

func TestTree(t *testing.T) {
	call := genaiguard.Usage{InputTokens: 100, OutputTokens: 10}
	detailed := genaiguard.Usage{InputTokens: 100, OutputTokens: 10, CacheReadTokens: 60, CacheWriteTokens: 30, ReasoningTokens: 4}
	var got strings.Builder
	render.Tree(&got, genaiguard.TraceReport{Tree: []genaiguard.SpanReport{
		{Name: "request"},
		{Name: "auth", Depth: 1},
		{Name: "SELECT", Depth: 2},
		{Name: "cache", Depth: 1},
		{Name: "agent\x1b[2J\u202e\n", Depth: 1, GenAI: true, Reported: call, Broken: []genaiguard.Rule{genaiguard.UsageDoubleCounted}},
		{Name: "chat", Depth: 2, GenAI: true, Reported: call, Counted: call},
		{Name: "POST", Depth: 3},
		{Name: "tool", Depth: 2, GenAI: true, ToolCallID: "call_1", ToolCallVerdict: "joined"},
		{Name: "cached", Depth: 2, GenAI: true, Reported: detailed, Counted: detailed},
		{Name: "stream", Depth: 2, GenAI: true, Missing: true},
		{Name: "covered", Depth: 2, GenAI: true, Call: true},
	}}, false)
	want := `  request
    (3 plain spans, from auth)
✗   agent\x1b[2J\u202e\n  100 in / 10 out, counted as 0 in / 0 out  ← usage_double_counted
      chat                100 in / 10 out
        POST
      tool                id call_1 (joined)
      cached              100 in (60 cache read, 30 cache write) / 10 out (4 reasoning)
✗     stream              no usage
      covered             no usage
`
	if diff := cmp.Diff(want, got.String()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAHugeTreeIsCutButShowsItsOffender(t *testing.T) {
	spans := make([]genaiguard.SpanReport, 100_000)
	for i := range spans {
		spans[i] = genaiguard.SpanReport{Name: strings.Repeat("n", 1000), Depth: i, GenAI: true}
	}
	spans[len(spans)-1].Broken = []genaiguard.Rule{genaiguard.UsageInvalid}
	var got strings.Builder
	render.Tree(&got, genaiguard.TraceReport{Tree: spans}, true)
	if text := got.String(); len(text) > 50_000 || !strings.HasSuffix(text, "← usage_invalid\x1b[0m\n  … 99799 more lines\n") {
		t.Errorf("%d bytes, ending in %q", len(text), text[len(text)-100:])
	}
}
