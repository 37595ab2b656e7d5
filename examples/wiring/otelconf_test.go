package wiring

import (
	"errors"
	"testing"

	"go.opentelemetry.io/contrib/exporters/autoexport"
	"go.opentelemetry.io/contrib/otelconf"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/examples/internal/receiver"
)

const fileWithProcessor = "testdata/with-processor.yaml"

func startFromConfigFile(t *testing.T) (*SDK, *receiver.Receiver, *metricsBackend) {
	backend, metrics := startBackend(t), startMetricsBackend(t)
	t.Setenv("OTEL_CONFIG_FILE", "otel.yaml")
	t.Setenv("METRICS_ENDPOINT", metrics.endpoint)
	exporter, err := autoexport.NewSpanExporter(t.Context())
	must(t, err)
	sdk, err := FromConfigFile(t.Context(), exporter)
	must(t, err)
	return sdk, backend, metrics
}

func TestAConfigFilesProviderIsGuarded(t *testing.T) {
	sdk, backend, metrics := startFromConfigFile(t)
	startTurn(t.Context(), sdk.TracerProvider()).end()
	must(t, sdk.Shutdown(t.Context()))
	expectArrived(t, backend, 2, billed)
	metrics.expectCounted(t, billed)
}

func TestASpanHeldAtShutdownIsCounted(t *testing.T) {
	sdk, backend, metrics := startFromConfigFile(t)
	startTurn(t.Context(), sdk.TracerProvider()).agent.End() // Its call never ends.
	must(t, sdk.Shutdown(t.Context()))
	expectArrived(t, backend, 1, billed)
	metrics.expectCounted(t, billed)
}

func TestAFileWithASpanProcessorIsRefused(t *testing.T) {
	startBackend(t)
	t.Setenv("OTEL_CONFIG_FILE", fileWithProcessor)
	if _, err := FromConfigFile(t.Context(), tracetest.NewNoopExporter()); !errors.Is(err, errUnguardedProcessor) {
		t.Errorf("got %v, want %v", err, errUnguardedProcessor)
	}
}

// This is the reason for the refusal.
func TestAGuardInTheProviderOptionsLeavesTheFilesExporterUnguarded(t *testing.T) {
	backend := startBackend(t)
	t.Setenv("OTEL_CONFIG_FILE", fileWithProcessor)
	sdk, err := otelconf.NewSDK(otelconf.WithTracerProviderOptions(sdktrace.WithSpanProcessor(genaiguard.New(nil))))
	must(t, err)

	startTurn(t.Context(), sdk.TracerProvider()).end()
	must(t, sdk.Shutdown(t.Context()))
	expectArrived(t, backend, 2, billed.Plus(billed))
}
