package main

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/genaiguard/genaiguard/examples/internal/arrivals"
)

func mustRun(t *testing.T, guarded bool) arrivals.Run {
	t.Helper()
	got, err := run(t.Context(), guarded)
	if err != nil {
		t.Fatal(err)
	}
	return got
}

func TestWhatArrivesIsTheBill(t *testing.T) {
	got := mustRun(t, true)
	if diff := cmp.Diff(got.Billed, got.Arrived()); diff != "" {
		t.Errorf("(-billed +arrived):\n%s", diff)
	}
	want := map[string][]string{
		"invoke_agent planner":    {"usage_double_counted"},
		"invoke_agent researcher": {"usage_double_counted"},
		"chat scripted":           {"usage_double_counted"},
	}
	if diff := cmp.Diff(want, got.Violations()); diff != "" {
		t.Errorf("violations (-want +got):\n%s", diff)
	}
	if want := len(mustRun(t, false).Spans); len(got.Spans) != want {
		t.Errorf("%d spans arrived, want %d as without the guard", len(got.Spans), want)
	}
}

func TestWithoutTheGuardEveryTokenArrivesTwice(t *testing.T) {
	got := mustRun(t, false)
	want := got.Billed
	want.Input *= 2
	want.Output *= 2
	if diff := cmp.Diff(want, got.Arrived()); diff != "" {
		t.Errorf("(-twice the bill +arrived):\n%s", diff)
	}
}

func TestTheEnvironmentIsIgnored(t *testing.T) {
	decoy := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("a request for %s went to the environment's endpoint", r.URL.Path)
	}))
	defer decoy.Close()
	t.Setenv("ANTHROPIC_BASE_URL", decoy.URL)
	t.Setenv("ANTHROPIC_API_KEY", "a key that the model refuses")
	t.Setenv("ANTHROPIC_CUSTOM_HEADERS", "Authorization: Bearer a key that the model refuses")
	t.Setenv("ANTHROPIC_OPEN_TELEMETRY", "false")
	t.Setenv("OTEL_TRACES_SAMPLER", "always_off")
	TestWhatArrivesIsTheBill(t)
}
