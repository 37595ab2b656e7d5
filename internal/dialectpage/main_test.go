package main

import (
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/genaiguard/genaiguard/internal/spanfacts"
)

func TestThePageIsCurrent(t *testing.T) {
	got, err := os.ReadFile("../../docs/dialects.md")
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(page(spanfacts.BuiltIn()), string(got)); diff != "" {
		t.Errorf("run `go run ./internal/dialectpage > docs/dialects.md` (-want +got):\n%s", diff)
	}
}

// The page's last table says so of all its rows.
func TestADialectWithoutKeysCorrectsOnlyTheInput(t *testing.T) {
	for _, d := range spanfacts.BuiltIn() {
		if fieldRows(&d) == "" && (!d.InputLeavesOutCache || d.OutputLeavesOutReasoning) {
			t.Errorf("the page would misdescribe %s", d.Name)
		}
	}
}
