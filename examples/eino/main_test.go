package main

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestWhatArrivesIsTheBillInEveryRun(t *testing.T) {
	guarded, err := runMany(t.Context(), true)
	if err != nil {
		t.Fatal(err)
	}
	unguarded, err := runMany(t.Context(), false)
	if err != nil {
		t.Fatal(err)
	}
	wantViolations := map[string][]string{
		"Chain planner": {"usage_double_counted"},
		"Graph ReAct":   {"usage_double_counted"},
	}
	for i := range runCount {
		with, without := guarded[i], unguarded[i]
		if diff := cmp.Diff(with.Billed, with.Arrived()); diff != "" {
			t.Errorf("run %d (-billed +arrived):\n%s", i, diff)
		}
		if diff := cmp.Diff(wantViolations, with.Violations()); diff != "" {
			t.Errorf("run %d: violations (-want +got):\n%s", i, diff)
		}
		if len(with.Spans) != len(without.Spans) {
			t.Errorf("run %d: %d spans arrived, want %d as without the guard", i, len(with.Spans), len(without.Spans))
		}
		if arrived := without.Arrived(); arrived.Input <= without.Billed.Input {
			t.Errorf("run %d without the guard: %+v arrived, want more than the bill, %+v", i, arrived, without.Billed)
		}
	}
	if count(guarded, rootEndedEarly) == 0 {
		t.Error("the root ended last in every run, so the order that matters went untested")
	}
}
