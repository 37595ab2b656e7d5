package wiring

import (
	"context"

	"go.opentelemetry.io/contrib/exporters/autoexport"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/genaiguard/genaiguard"
)

// FromEnvironment guards the exporter that OTEL_TRACES_EXPORTER and its kin describe.
func FromEnvironment(ctx context.Context, opts ...genaiguard.Option) (*sdktrace.TracerProvider, error) {
	exporter, err := autoexport.NewSpanExporter(ctx)
	if err != nil {
		return nil, err
	}
	return sdktrace.NewTracerProvider(genaiguard.WithBatcher(exporter, opts...)), nil
}
