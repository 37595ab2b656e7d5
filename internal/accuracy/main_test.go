package main

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/internal/recorded"
)

func TestThePageIsCurrent(t *testing.T) {
	want, err := tables("../../testdata")
	if err != nil {
		t.Fatal(err)
	}
	page, err := os.ReadFile("../../docs/accuracy.md")
	if err != nil {
		t.Fatal(err)
	}
	firstLine, _, _ := strings.Cut(want, "\n")
	_, rest, _ := strings.Cut(string(page), firstLine)
	if diff := cmp.Diff(want, firstLine+rest); diff != "" {
		t.Errorf("docs/accuracy.md must end with the output of `go run ./internal/accuracy` (-want +got):\n%s", diff)
	}
}

func TestVerdict(t *testing.T) {
	file := recorded.File{Billed: genaiguard.Usage{InputTokens: 100, OutputTokens: 10}, Details: genaiguard.Usage{CacheReadTokens: 60}}
	bill := genaiguard.Usage{InputTokens: 100, OutputTokens: 10, CacheReadTokens: 60}
	for name, test := range map[string]struct {
		totals genaiguard.Totals
		want   verdict
	}{
		"the bill":          {genaiguard.Totals{Counted: bill}, exact},
		"a false alarm":     {genaiguard.Totals{Counted: bill, Ambiguous: true}, exact},
		"nothing, in doubt": {genaiguard.Totals{Ambiguous: true}, flagged},
		"a clean zero":      {genaiguard.Totals{}, silentlyWrong},
		"the cache is lost": {genaiguard.Totals{Counted: file.Billed}, silentlyWrong},
	} {
		r := run{file, test.totals}
		if got := r.verdict(); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}
