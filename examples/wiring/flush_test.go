package wiring

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"

	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/examples/internal/receiver"
)

// A function is a service that takes one turn for each request, and then flushes.
type function struct {
	handler  http.Handler
	provider *sdktrace.TracerProvider
	backend  *receiver.Receiver
	metrics  *metricsBackend
}

func startFunction(t *testing.T) function {
	f := function{backend: startBackend(t), metrics: startMetricsBackend(t)}
	exporter, err := otlpmetrichttp.New(t.Context(), otlpmetrichttp.WithEndpointURL(f.metrics.endpoint))
	must(t, err)
	meters := sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewPeriodicReader(exporter)))
	f.provider, err = FromEnvironment(t.Context(), genaiguard.WithMeterProvider(meters))
	must(t, err)
	t.Cleanup(func() {
		must(t, f.provider.Shutdown(context.Background()))
		must(t, meters.Shutdown(context.Background()))
	})
	f.handler = FlushAfter(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		startTurn(r.Context(), f.provider).end()
	}), f.provider, meters)
	return f
}

func (f function) request(ctx context.Context) {
	f.handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodPost, "/", nil))
}

func TestARequestIsExportedEvenIfItsClientHungUp(t *testing.T) {
	f := startFunction(t)
	hungUp, cancel := context.WithCancel(t.Context())
	cancel()
	f.request(hungUp)
	expectArrived(t, f.backend, 2, billed)
	f.metrics.expectCounted(t, billed)
}

func TestAFlushKeepsTheSumOfAnotherRequestRight(t *testing.T) {
	f := startFunction(t)
	streaming := startTurn(t.Context(), f.provider)
	streaming.agent.End()

	f.request(t.Context())
	expectArrived(t, f.backend, 3, billed) // The agent span was forced out, and left its tokens to its call.

	streaming.call.End()
	f.request(t.Context())
	threeTurns := billed.Plus(billed).Plus(billed)
	expectArrived(t, f.backend, 6, threeTurns)
	f.metrics.expectCounted(t, threeTurns)
}
