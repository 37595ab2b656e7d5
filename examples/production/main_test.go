package main

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/genaiguard/genaiguard/examples/internal/arrivals"
)

func mustRun(t *testing.T, protect protection) arrivals.Run {
	t.Helper()
	got, err := run(t.Context(), protect)
	if err != nil {
		t.Fatal(err)
	}
	return got
}

func TestWhatArrivesIsTheBill(t *testing.T) {
	got := mustRun(t, fullGuard)
	if diff := cmp.Diff(got.Billed, got.Arrived()); diff != "" {
		t.Errorf("(-billed +arrived):\n%s", diff)
	}
	want := map[string][]string{
		"invoke_agent planner":    {"usage_double_counted"},
		"invoke_agent researcher": {"usage_double_counted", "usage_double_counted"}, // One in each service.
	}
	if diff := cmp.Diff(want, got.Violations()); diff != "" {
		t.Errorf("violations (-want +got):\n%s", diff)
	}
	if want := len(mustRun(t, noGuard).Spans); len(got.Spans) != want {
		t.Errorf("%d spans arrived, want %d as without the guard", len(got.Spans), want)
	}
	for _, span := range got.Spans {
		if span.SpanContext.TraceID() != got.Spans[0].SpanContext.TraceID() {
			t.Errorf("%q is in another trace than %q", span.Name, got.Spans[0].Name)
		}
	}
}

func TestWithLessTooMuchArrives(t *testing.T) {
	unguarded, local := mustRun(t, noGuard), mustRun(t, localGuard)
	excess := func(run arrivals.Run) int64 { return run.Arrived().InputTokens - run.Billed.InputTokens }
	echo := excess(local)
	if echo <= 0 {
		t.Errorf("without WithRemoteUsage the sum is off by %d, want the echo counted too", echo)
	}
	// The agents' totals repeat the whole bill.
	if got, want := excess(unguarded), unguarded.Billed.InputTokens+echo; got != want {
		t.Errorf("without the guard the sum is off by %d, want %d", got, want)
	}
}

func TestTheEnvironmentIsIgnored(t *testing.T) {
	decoy := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("spans went to the environment's endpoint")
	}))
	defer decoy.Close()
	for _, prefix := range []string{"OTEL_EXPORTER_OTLP_", "OTEL_EXPORTER_OTLP_TRACES_"} {
		t.Setenv(prefix+"ENDPOINT", decoy.URL)
		t.Setenv(prefix+"HEADERS", "Authorization=refused")
		t.Setenv(prefix+"COMPRESSION", "gzip")
		t.Setenv(prefix+"PROTOCOL", "http/json")
	}
	t.Setenv("OTEL_TRACES_SAMPLER", "always_off")
	TestWhatArrivesIsTheBill(t)
}
