package genaiguardprocessor

import (
	"context"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/processor"

	"github.com/genaiguard/genaiguard"
)

// NewFactory returns the factory of the genaiguard processor.
func NewFactory() processor.Factory {
	return processor.NewFactory(
		component.MustNewType("genaiguard"),
		createDefaultConfig,
		processor.WithTraces(createTraces, component.StabilityLevelAlpha),
	)
}

func createDefaultConfig() component.Config {
	return &Config{
		Mode:            genaiguard.Lenient,
		Accounting:      genaiguard.ByEvidence,
		AggregatePrefix: "app.aggregate.usage.",
		// Twice the SDKs' export interval, so every service has had its turn.
		WaitDuration:       10 * time.Second,
		MaxWaitDuration:    time.Minute,
		MaxBufferedSpans:   100_000,
		MaxBufferedBytes:   256 << 20,
		RememberDuration:   time.Hour,
		MaxRememberedSpans: 1_000_000,
		MaxRememberedLinks: 2_000_000,
	}
}

func createTraces(_ context.Context, set processor.Settings, cfg component.Config, next consumer.Traces) (processor.Traces, error) {
	p, err := newProcessor(set, cfg.(*Config), next)
	if err != nil {
		return nil, err
	}
	return p, nil
}
