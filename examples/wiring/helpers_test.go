package wiring

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	metricspb "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	"google.golang.org/protobuf/proto"

	"github.com/genaiguard/genaiguard/examples/internal/arrivals"
	"github.com/genaiguard/genaiguard/examples/internal/receiver"
	"github.com/genaiguard/genaiguard/examples/internal/scripted"
)

// billed is the cost of one turn.
var billed = scripted.Tokens{Input: 900, Output: 80}

// A turn is an agent span that repeats the usage of its one model call.
type turn struct{ agent, call trace.Span }

func startTurn(ctx context.Context, provider trace.TracerProvider) turn {
	tracer, operation := provider.Tracer("agent"), attribute.Key("gen_ai.operation.name")
	usage := trace.WithAttributes(
		attribute.Int64("gen_ai.usage.input_tokens", billed.Input),
		attribute.Int64("gen_ai.usage.output_tokens", billed.Output),
	)
	ctx, agent := tracer.Start(ctx, "invoke_agent planner", trace.WithAttributes(operation.String("invoke_agent")), usage)
	_, call := tracer.Start(ctx, "chat scripted", trace.WithAttributes(operation.String("chat")), usage)
	return turn{agent, call}
}

func (t turn) end() {
	t.call.End()
	t.agent.End()
}

// startBackend points the environment at a receiver, in place of whatever it named.
func startBackend(t *testing.T) *receiver.Receiver {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "") // Restores it after the test.
			must(t, os.Unsetenv(name))
		}
	}
	backend := receiver.Start()
	t.Cleanup(backend.Close)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", backend.URL)
	t.Setenv("OTEL_EXPORTER_OTLP_HEADERS", "Authorization="+receiver.Authorization)
	return backend
}

func expectArrived(t *testing.T, backend *receiver.Receiver, spans int, want scripted.Tokens) {
	t.Helper()
	got := arrivals.Run{Spans: backend.Spans()}
	if len(got.Spans) != spans {
		t.Errorf("%d spans arrived, want %d", len(got.Spans), spans)
	}
	if diff := cmp.Diff(want, got.Arrived().Tokens); diff != "" {
		t.Errorf("tokens (-want +arrived):\n%s", diff)
	}
}

// A metricsBackend keeps the latest value of the guard's input counter that reached it by OTLP/HTTP.
type metricsBackend struct {
	endpoint    string
	inputTokens atomic.Int64
}

func startMetricsBackend(t *testing.T) *metricsBackend {
	backend := &metricsBackend{}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var batch metricspb.ExportMetricsServiceRequest
		body, err := io.ReadAll(r.Body)
		if err == nil {
			err = proto.Unmarshal(body, &batch)
		}
		if err != nil {
			t.Error(err)
		}
		for _, resource := range batch.GetResourceMetrics() {
			for _, scope := range resource.GetScopeMetrics() {
				for _, metric := range scope.GetMetrics() {
					if metric.GetName() == "genaiguard.usage.input_tokens" {
						backend.inputTokens.Store(metric.GetSum().GetDataPoints()[0].GetAsInt())
					}
				}
			}
		}
	}))
	t.Cleanup(server.Close)
	backend.endpoint = server.URL + "/v1/metrics"
	return backend
}

func (b *metricsBackend) expectCounted(t *testing.T, want scripted.Tokens) {
	t.Helper()
	if got := b.inputTokens.Load(); got != want.Input {
		t.Errorf("the counter that arrived has %d input tokens, want %d", got, want.Input)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
