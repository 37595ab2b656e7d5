package genaiguardprocessor

import (
	"context"
	"errors"
	"sync/atomic"

	"go.opentelemetry.io/collector/processor"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.uber.org/zap"

	"github.com/genaiguard/genaiguard/collector/genaiguardprocessor/internal/metadata"
)

// snapshot is the processor's state at one time. Metrics read the latest when they
// are collected. They must not wait for the processor's lock, under which the rules
// call the meter.
type snapshot struct {
	buffered                         load
	rememberedSpans, rememberedLinks int
	releasedSpans, forgottenTraces   [reasonCount]int64
}

// telemetry is the processor's own metrics and log.
type telemetry struct {
	logger    *zap.Logger
	metrics   *metadata.TelemetryBuilder
	processor attribute.KeyValue
	latest    atomic.Pointer[snapshot]
}

func newTelemetry(set processor.Settings) (*telemetry, error) {
	metrics, err := metadata.NewTelemetryBuilder(set.TelemetrySettings)
	return &telemetry{logger: set.Logger, metrics: metrics, processor: attribute.String("processor", set.ID.String())}, err
}

// observe reports the latest snapshot, until stop is called.
func (t *telemetry) observe() error {
	gauge := func(of func(*snapshot) int) metric.Int64Callback {
		return func(_ context.Context, o metric.Int64Observer) error {
			o.Observe(int64(of(t.latest.Load())), metric.WithAttributes(t.processor))
			return nil
		}
	}
	byReason := func(of func(*snapshot) [reasonCount]int64) metric.Int64Callback {
		return func(_ context.Context, o metric.Int64Observer) error {
			for why, count := range of(t.latest.Load()) {
				if count > 0 {
					o.Observe(count, metric.WithAttributes(t.processor, attribute.String("reason", reasonNames[why])))
				}
			}
			return nil
		}
	}
	m := t.metrics
	return errors.Join(
		m.RegisterProcessorGenaiguardBufferedSpansCallback(gauge(func(s *snapshot) int { return s.buffered.spans })),
		m.RegisterProcessorGenaiguardBufferedBytesCallback(gauge(func(s *snapshot) int { return s.buffered.bytes })),
		m.RegisterProcessorGenaiguardRememberedSpansCallback(gauge(func(s *snapshot) int { return s.rememberedSpans })),
		m.RegisterProcessorGenaiguardRememberedLinksCallback(gauge(func(s *snapshot) int { return s.rememberedLinks })),
		m.RegisterProcessorGenaiguardReleasedSpansCallback(byReason(func(s *snapshot) [reasonCount]int64 { return s.releasedSpans })),
		m.RegisterProcessorGenaiguardForgottenTracesCallback(byReason(func(s *snapshot) [reasonCount]int64 { return s.forgottenTraces })),
	)
}

func (t *telemetry) stop() { t.metrics.Shutdown() }

func (t *telemetry) count(counter metric.Int64Counter, n int) {
	if n > 0 {
		counter.Add(context.Background(), int64(n), metric.WithAttributes(t.processor))
	}
}

func (t *telemetry) started(withStorage bool, heldSpans int) {
	if withStorage {
		t.logger.Info("Held spans are kept in storage. They may contain prompts.", zap.Int("restored_spans", heldSpans))
	} else {
		t.logger.Info("Running without storage. A crash will lose held spans.")
	}
}

func (t *telemetry) storageUnusable(cause error) {
	t.logger.Warn("Not using the Collector's storage extension.", zap.Error(cause))
}

func (t *telemetry) duplicatesDropped(spans int) {
	t.count(t.metrics.ProcessorGenaiguardDuplicateSpans, spans)
}

func (t *telemetry) entryDamaged(key string, cause error) {
	t.count(t.metrics.ProcessorGenaiguardDamagedEntries, 1)
	t.logger.Error("Skipping a damaged entry in storage.", zap.String("key", key), zap.Error(cause))
}

func (t *telemetry) deliveryFailed(err error, spans int, lost bool) {
	counter, log, message := t.metrics.ProcessorGenaiguardRetriedSpans, t.logger.Warn, "The next consumer refused held spans. They will be sent again."
	if lost {
		counter, log, message = t.metrics.ProcessorGenaiguardLostSpans, t.logger.Error, "The next consumer refused held spans. They are lost."
	}
	t.count(counter, spans)
	log(message, zap.Int("spans", spans), zap.Error(err))
}
