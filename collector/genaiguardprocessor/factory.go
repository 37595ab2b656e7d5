package genaiguardprocessor

import (
	"context"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/processor"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/collector/genaiguardprocessor/internal/metadata"
)

// NewFactory returns the factory of the genaiguard processor.
func NewFactory() processor.Factory {
	names := &namesInUse{counts: map[component.ID]int{}}
	createTraces := func(_ context.Context, set processor.Settings, cfg component.Config, next consumer.Traces) (processor.Traces, error) {
		p, err := newProcessor(set, cfg.(*Config), names, next)
		if err != nil {
			return nil, err
		}
		return p, nil
	}
	return processor.NewFactory(metadata.Type, createDefaultConfig, processor.WithTraces(createTraces, metadata.TracesStability))
}

func createDefaultConfig() component.Config {
	return &Config{
		Mode:            genaiguard.Lenient,
		Accounting:      genaiguard.ByEvidence,
		AggregatePrefix: "app.aggregate.usage.",
		// Twice the SDKs' export interval, so every service has had its turn.
		WaitDuration:    10 * time.Second,
		MaxWaitDuration: time.Minute,
		// Together these fit a container of 256 MiB.
		MaxBufferedSpans:   100_000,
		MaxBufferedBytes:   32 << 20,
		RememberDuration:   time.Hour,
		MaxRememberedSpans: 150_000,
		MaxRememberedLinks: 300_000,
	}
}
