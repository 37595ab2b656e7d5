package main

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	dto "github.com/prometheus/client_model/go"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/genaiguard/genaiguard/examples/internal/arrivals"
	"github.com/genaiguard/genaiguard/examples/internal/scripted"
)

var everyTrace = settings{sampler: exportShare(1), isEcho: callsRemoteAgent}

func mustRun(t *testing.T, with settings) outcome {
	t.Helper()
	got, err := run(t.Context(), with)
	if err != nil {
		t.Fatal(err)
	}
	return got
}

// billOfSampled lets a test hold whichever traces the sampler picks.
func billOfSampled(got outcome) ledger {
	sums := ledger{}
	for _, asked := range got.requests {
		if asked.root.IsSampled() {
			sums.add(asked.tenant, asked.billed.Tokens)
		}
	}
	return sums
}

func TestEachTenantsCountersAreItsBill(t *testing.T) {
	for _, share := range []float64{0, 0.25, 1} {
		t.Run(fmt.Sprint("exporting ", share), func(t *testing.T) {
			got := mustRun(t, settings{sampler: exportShare(share), isEcho: callsRemoteAgent})
			bill := got.bill()
			if len(bill) != 3 || bill["initech"].CacheRead == 0 || bill["acme"].CacheWrite == 0 {
				t.Fatalf("the bill is %+v, want three tenants and cached tokens", bill)
			}
			if diff := cmp.Diff(bill, got.guardCounters()); diff != "" {
				t.Errorf("(-billed +counted):\n%s", diff)
			}
			if diff := cmp.Diff(billOfSampled(got), got.exportedTraces()); diff != "" {
				t.Errorf("(-billed for sampled requests +exported):\n%s", diff)
			}

			roots := map[string]float64{}
			got.eachSeries(func(name string, series *dto.Metric) {
				if n := series.GetCounter().GetValue(); name == "genaiguard_traces_total" && n > 0 {
					roots[label(series, "accounting")] += n
				}
			})
			if diff := cmp.Diff(map[string]float64{"exact": float64(2 * len(got.requests))}, roots); diff != "" {
				t.Errorf("roots, one in each service (-want +got):\n%s", diff)
			}
		})
	}
}

func TestEveryExportedTraceIsItsBill(t *testing.T) {
	got := mustRun(t, everyTrace)
	wantViolations := map[string][]string{
		"invoke_agent planner":    {"usage_double_counted"},
		"invoke_agent researcher": {"usage_double_counted", "usage_double_counted"}, // One in each service.
		"chat scripted":           strings.Fields(strings.Repeat("usage_double_counted ", 4)),
	}
	for i, asked := range got.requests {
		trace := got.traceOf(asked)
		if diff := cmp.Diff(trace.Billed, trace.Arrived()); diff != "" {
			t.Fatalf("request %d (-billed +arrived):\n%s", i, diff)
		}
		if diff := cmp.Diff(wantViolations, trace.Violations()); diff != "" {
			t.Fatalf("request %d: violations (-want +got):\n%s", i, diff)
		}
		var totals int64
		for _, span := range trace.Spans {
			totals += arrivals.Value(span, "genaiguard.trace.input_tokens").AsInt64()
		}
		if totals != trace.Billed.Input {
			t.Fatalf("request %d: the services' totals add up to %d, want %d", i, totals, trace.Billed.Input)
		}
	}
}

func TestTheLayersOwnMetricStaysDoubled(t *testing.T) {
	got := mustRun(t, recommended)
	want := ledger{}
	for tenant, billed := range got.bill() {
		want[tenant] = scripted.Tokens{Input: 2 * billed.Input, Output: 2 * billed.Output}
	}
	if diff := cmp.Diff(want, got.layersHistogram()); diff != "" {
		t.Errorf("(-twice the bill +gen_ai.client.token.usage):\n%s", diff)
	}
}

func TestWithoutAlwaysRecordOnlySampledTracesAreCounted(t *testing.T) {
	got := mustRun(t, settings{sampler: sdktrace.ParentBased(sdktrace.TraceIDRatioBased(0.25)), isEcho: callsRemoteAgent})
	if diff := cmp.Diff(billOfSampled(got), got.guardCounters()); diff != "" {
		t.Errorf("(-billed for sampled requests +counted):\n%s", diff)
	}
}

func TestWithoutRemoteUsageTheEchoIsCounted(t *testing.T) {
	got := mustRun(t, settings{sampler: recommended.sampler})
	for tenant, billed := range got.bill() {
		if counted := got.guardCounters()[tenant]; counted.Input <= billed.Input {
			t.Errorf("%s: counted %+v, want more than the bill, %+v", tenant, counted, billed)
		}
	}
}

func TestTheDocsQueryMetricsThatExist(t *testing.T) {
	page, err := os.ReadFile("../../docs/billing.md")
	if err != nil {
		t.Fatal(err)
	}
	alerts, err := os.ReadFile("alerts.yaml")
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.Contains(page, alerts) {
		t.Error("the page does not show alerts.yaml")
	}
	exposed := map[string]bool{}
	mustRun(t, recommended).eachSeries(func(name string, _ *dto.Metric) { exposed[name] = true })
	queried := regexp.MustCompile(`(genaiguard_\w+)[{[]`).FindAllStringSubmatch(string(page), -1)
	if len(queried) == 0 {
		t.Fatal("the page has no query")
	}
	for _, match := range queried {
		if !exposed[match[1]] {
			t.Errorf("the page queries %s, which is not exposed", match[1])
		}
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
	TestEveryExportedTraceIsItsBill(t)
}
