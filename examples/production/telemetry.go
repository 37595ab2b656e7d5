package main

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/contrib/processors/baggagecopy"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/examples/internal/receiver"
)

// settings are the two choices that the counters depend on. The tests vary them.
type settings struct {
	sampler sdktrace.Sampler
	isEcho  func(sdktrace.ReadOnlySpan) bool
}

var recommended = settings{sampler: exportShare(0.25), isEcho: callsRemoteAgent}

// exportShare exports a share of the traces. AlwaysRecord shows the guard the others too.
func exportShare(share float64) sdktrace.Sampler {
	return sdktrace.AlwaysRecord(sdktrace.ParentBased(sdktrace.TraceIDRatioBased(share)))
}

// callsRemoteAgent holds for every agent call that leaves the process. That is
// right only because each remote agent here exports and counts its own tokens.
func callsRemoteAgent(span sdktrace.ReadOnlySpan) bool {
	return span.SpanKind() == trace.SpanKindClient && slices.Contains(span.Attributes(), operationName.String("invoke_agent"))
}

// telemetry belongs to one service: spans go out by OTLP, and metrics wait for Prometheus.
type telemetry struct {
	traces   *sdktrace.TracerProvider
	metrics  *sdkmetric.MeterProvider
	registry *prometheus.Registry
}

func newTelemetry(ctx context.Context, service string, backend *receiver.Receiver, with settings) (telemetry, error) {
	registry := prometheus.NewRegistry()
	reader, err := otelprometheus.New(otelprometheus.WithRegisterer(registry))
	if err != nil {
		return telemetry{}, err
	}
	exporter, err := newExporter(ctx, backend)
	if err != nil {
		return telemetry{}, err
	}
	self := resource.NewSchemaless(attribute.String("service.name", service))

	metrics := sdkmetric.NewMeterProvider(sdkmetric.WithResource(self), sdkmetric.WithReader(reader))
	traces := sdktrace.NewTracerProvider(
		sdktrace.WithResource(self),
		sdktrace.WithSampler(with.sampler),
		sdktrace.WithSpanProcessor(baggagecopy.NewSpanProcessor(isTenant)),
		genaiguard.WithBatcher(exporter,
			genaiguard.WithMeterProvider(metrics),
			genaiguard.WithMetricAttributes(tenantKey),
			genaiguard.WithRemoteUsage(with.isEcho),
			genaiguard.WithViolationHandler(logViolation),
		),
	)
	return telemetry{traces: traces, metrics: metrics, registry: registry}, nil
}

// shutdown stops the metrics last, since the guard counts a held span when it lets it go.
func (t telemetry) shutdown(ctx context.Context) error {
	return errors.Join(t.traces.Shutdown(ctx), t.metrics.Shutdown(ctx))
}

// logViolation logs at debug level: a repaired span is routine, and the guard's metrics count them.
func logViolation(v genaiguard.Violation) {
	slog.Debug("span repaired or flagged", "rule", v.Rule, "span", v.SpanName, "trace_id", v.TraceID)
}

// newExporter overrides the OTEL_EXPORTER_OTLP_* variables, which keeps the example on loopback.
func newExporter(ctx context.Context, backend *receiver.Receiver) (sdktrace.SpanExporter, error) {
	return otlptracehttp.New(ctx,
		otlptracehttp.WithEndpointURL(backend.URL+receiver.TracesPath),
		otlptracehttp.WithHTTPClient(backend.Client()),
		otlptracehttp.WithHeaders(map[string]string{"Authorization": receiver.Authorization}),
		otlptracehttp.WithCompression(otlptracehttp.NoCompression),
		otlptracehttp.WithEncoding(otlptracehttp.EncodingProtobuf),
	)
}
