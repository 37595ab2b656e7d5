package wiring

import (
	"context"
	"errors"
	"fmt"
	"os"

	"go.opentelemetry.io/contrib/otelconf"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/genaiguard/genaiguard"
)

var errUnguardedProcessor = errors.New("tracer_provider.processors must be empty: their spans would bypass the guard")

// SDK is an otelconf SDK whose spans leave through a guard.
type SDK struct {
	otelconf.SDK
	guard *genaiguard.Processor
}

// FromConfigFile takes all but the span exporter from the file that OTEL_CONFIG_FILE
// names. otelconf cannot put a guard in front of the processors that it builds.
// The SDK owns the exporter, unless there is an error.
func FromConfigFile(ctx context.Context, exporter sdktrace.SpanExporter, opts ...genaiguard.Option) (*SDK, error) {
	// NewSDK prefers this file to any configuration that it is given, so it is the one to check.
	if err := refuseSpanProcessors(os.Getenv("OTEL_CONFIG_FILE")); err != nil {
		return nil, fmt.Errorf("OTEL_CONFIG_FILE: %w", err)
	}
	sdk, err := otelconf.NewSDK(otelconf.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	guard := genaiguard.New(sdktrace.NewBatchSpanProcessor(exporter),
		append([]genaiguard.Option{genaiguard.WithMeterProvider(sdk.MeterProvider())}, opts...)...)
	// The provider is a no-op if the file turns tracing off.
	if provider, ok := sdk.TracerProvider().(*sdktrace.TracerProvider); ok {
		provider.RegisterSpanProcessor(guard)
	}
	return &SDK{SDK: sdk, guard: guard}, nil
}

// Shutdown stops the guard first. otelconf begins with the metrics, which would
// lose the tokens of the spans that the guard still holds.
func (s *SDK) Shutdown(ctx context.Context) error {
	return errors.Join(s.guard.Shutdown(ctx), s.SDK.Shutdown(ctx))
}

func refuseSpanProcessors(path string) error {
	file, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	config, err := otelconf.ParseYAML(file)
	if err != nil {
		return err
	}
	if config.TracerProvider != nil && len(config.TracerProvider.Processors) > 0 {
		return errUnguardedProcessor
	}
	return nil
}
