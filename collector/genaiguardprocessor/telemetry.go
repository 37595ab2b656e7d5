package genaiguardprocessor

import (
	"context"
	"errors"

	"go.opentelemetry.io/collector/processor"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.uber.org/zap"
)

const (
	scopeName    = "github.com/genaiguard/genaiguard/collector/genaiguardprocessor"
	metricPrefix = "otelcol_processor_genaiguard_"
)

// snapshot is the processor's state at one time. Metrics read it when they are
// collected, so they cost a span nothing.
type snapshot struct {
	buffered                         load
	rememberedSpans, rememberedLinks int
	releasedSpans, forgottenTraces   [reasonCount]int64
}

// telemetry is the processor's own metrics and log.
type telemetry struct {
	logger       *zap.Logger
	meter        metric.Meter
	processor    attribute.KeyValue
	registration metric.Registration

	retriedSpans, lostSpans metric.Int64Counter
}

func newTelemetry(set processor.Settings) (*telemetry, error) {
	t := &telemetry{
		logger:    set.Logger,
		meter:     set.MeterProvider.Meter(scopeName),
		processor: attribute.String("processor", set.ID.String()),
	}
	var errs [2]error
	t.retriedSpans, errs[0] = t.meter.Int64Counter(metricPrefix+"retried_spans", metric.WithUnit("{span}"),
		metric.WithDescription("Held spans that the next consumer refused and that will be sent again."))
	t.lostSpans, errs[1] = t.meter.Int64Counter(metricPrefix+"lost_spans", metric.WithUnit("{span}"),
		metric.WithDescription("Held spans that the next consumer refused for good."))
	return t, errors.Join(errs[:]...)
}

// observe reports what read returns, until stop is called.
func (t *telemetry) observe(read func() snapshot) error {
	var errs []error
	gauge := func(name, unit, description string) metric.Int64Observable {
		g, err := t.meter.Int64ObservableGauge(metricPrefix+name, metric.WithUnit(unit), metric.WithDescription(description))
		errs = append(errs, err)
		return g
	}
	counter := func(name, unit, description string) metric.Int64Observable {
		c, err := t.meter.Int64ObservableCounter(metricPrefix+name, metric.WithUnit(unit), metric.WithDescription(description))
		errs = append(errs, err)
		return c
	}
	var (
		spans      = gauge("buffered_spans", "{span}", "Spans that wait for a verdict or for delivery.")
		bytes      = gauge("buffered_bytes", "By", "The size of the buffered spans as OTLP.")
		remembered = gauge("remembered_spans", "{span}", "Spans of GenAI traces whose facts are kept, and two for each trace.")
		links      = gauge("remembered_links", "{span}", "Spans of other traces whose parent ids are kept.")
		released   = counter("released_spans", "{span}", "Held spans that got their verdict, by what ended their wait.")
		forgotten  = counter("forgotten_traces", "{trace}", "GenAI traces whose facts were dropped, by cause.")
	)
	if err := errors.Join(errs...); err != nil {
		return err
	}

	var err error
	t.registration, err = t.meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		s, which := read(), metric.WithAttributes(t.processor)
		o.ObserveInt64(spans, int64(s.buffered.spans), which)
		o.ObserveInt64(bytes, int64(s.buffered.bytes), which)
		o.ObserveInt64(remembered, int64(s.rememberedSpans), which)
		o.ObserveInt64(links, int64(s.rememberedLinks), which)
		t.observeByReason(o, released, s.releasedSpans)
		t.observeByReason(o, forgotten, s.forgottenTraces)
		return nil
	}, spans, bytes, remembered, links, released, forgotten)
	return err
}

func (t *telemetry) observeByReason(o metric.Observer, counter metric.Int64Observable, counts [reasonCount]int64) {
	for why, count := range counts {
		if count > 0 {
			o.ObserveInt64(counter, count, metric.WithAttributes(t.processor, attribute.String("reason", reasonNames[why])))
		}
	}
}

func (t *telemetry) stop() error {
	if t.registration == nil {
		return nil
	}
	return t.registration.Unregister()
}

func (t *telemetry) deliveryFailed(err error, spans int, lost bool) {
	counter, log, message := t.retriedSpans, t.logger.Warn, "The next consumer refused held spans. They will be sent again."
	if lost {
		counter, log, message = t.lostSpans, t.logger.Error, "The next consumer refused held spans. They are lost."
	}
	counter.Add(context.Background(), int64(spans), metric.WithAttributes(t.processor))
	log(message, zap.Int("spans", spans), zap.Error(err))
}
