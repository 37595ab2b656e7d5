package main

import (
	"context"
	"log/slog"
	"net/http/httptest"
	"slices"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard"
)

// A protection is what stands in front of the batch processor.
type protection func(next sdktrace.SpanProcessor) sdktrace.SpanProcessor

// fullGuard is the one to copy. The other two show what goes wrong with less.
func fullGuard(next sdktrace.SpanProcessor) sdktrace.SpanProcessor {
	return genaiguard.New(next,
		genaiguard.WithRemoteUsage(callsRemoteAgent),
		genaiguard.WithViolationHandler(logViolation),
	)
}

func localGuard(next sdktrace.SpanProcessor) sdktrace.SpanProcessor {
	return genaiguard.New(next, genaiguard.WithViolationHandler(logViolation))
}

func noGuard(next sdktrace.SpanProcessor) sdktrace.SpanProcessor { return next }

// callsRemoteAgent holds for every agent call that leaves the process. That is
// right only because each remote agent here exports its own spans to the same backend.
func callsRemoteAgent(span sdktrace.ReadOnlySpan) bool {
	return span.SpanKind() == trace.SpanKindClient && slices.Contains(span.Attributes(), operationName.String("invoke_agent"))
}

// logViolation logs at debug level: a repaired span is routine, and the guard's metrics count them.
func logViolation(v genaiguard.Violation) {
	slog.Debug("span repaired or flagged", "rule", v.Rule, "span", v.SpanName, "trace_id", v.TraceID)
}

func newTracerProvider(ctx context.Context, service string, backend *httptest.Server, protect protection) (*sdktrace.TracerProvider, error) {
	// Each option overrides an OTEL_EXPORTER_OTLP_* variable, which keeps the example on loopback.
	exporter, err := otlptracehttp.New(ctx,
		otlptracehttp.WithEndpointURL(backend.URL+tracesPath),
		otlptracehttp.WithHTTPClient(backend.Client()),
		otlptracehttp.WithHeaders(map[string]string{"Authorization": receiverAuthorization}),
		otlptracehttp.WithCompression(otlptracehttp.NoCompression),
		otlptracehttp.WithEncoding(otlptracehttp.EncodingProtobuf),
	)
	if err != nil {
		return nil, err
	}
	return sdktrace.NewTracerProvider(
		sdktrace.WithSpanProcessor(protect(sdktrace.NewBatchSpanProcessor(exporter))),
		sdktrace.WithResource(resource.NewSchemaless(attribute.String("service.name", service))),
		sdktrace.WithSampler(sdktrace.ParentBased(sdktrace.AlwaysSample())),
	), nil
}
