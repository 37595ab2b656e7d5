package genaiguard

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"
)

const meterName = "github.com/genaiguard/genaiguard"

// series is a counter with its attributes, built once so that adding allocates nothing.
type series struct {
	counter metric.Int64Counter
	options []metric.AddOption
}

func (s *series) add(n int64) { s.counter.Add(context.Background(), n, s.options...) }

// releaseReason is why a span left before its verdict was final.
type releaseReason uint8

const (
	releasedByTimeout releaseReason = iota
	releasedByFlush
	releasedByLimit
	releaseReasonCount
)

var releaseReasonNames = []string{"timeout", "flush", "limit"}

// metrics are the guard's own. Every attribute value comes from a fixed list.
type metrics struct {
	meter                   metric.Meter
	violations              [ruleCount]series
	toolIDs                 [idVerdictCount]series
	earlyReleases           [releaseReasonCount]series
	movedInput, movedOutput series
	evictions               series
}

func newMetrics(c *config) *metrics {
	m := &metrics{meter: c.meterProvider.Meter(meterName)}
	counter := func(name, unit, description string) func(...attribute.KeyValue) series {
		instrument, err := m.meter.Int64Counter(name, metric.WithUnit(unit), metric.WithDescription(description))
		if err != nil {
			otel.Handle(err)
			instrument = noop.Int64Counter{}
		}
		return func(attrs ...attribute.KeyValue) series {
			return series{instrument, []metric.AddOption{metric.WithAttributes(attrs...)}}
		}
	}

	violations := counter("genaiguard.violations", "{violation}", "Rules broken, other than ignored ones.")
	for rule := range ruleCount {
		m.violations[rule] = violations(attribute.Stringer("rule", rule), attribute.Stringer("action", c.action(rule)))
	}
	toolIDs := counter("genaiguard.tool_call_ids", "{span}", "Tool spans with a call id, by verdict.")
	for verdict, name := range idVerdictNames {
		m.toolIDs[verdict] = toolIDs(attribute.String("verdict", name))
	}
	early := counter("genaiguard.early_releases", "{span}", "Spans passed on before their verdict was final.")
	for reason, name := range releaseReasonNames {
		m.earlyReleases[reason] = early(attribute.String("reason", name))
	}
	moved := counter("genaiguard.tokens.moved", "{token}", "Tokens moved out of the usage keys.")
	m.movedInput = moved(attribute.String("gen_ai.token.type", "input"))
	m.movedOutput = moved(attribute.String("gen_ai.token.type", "output"))
	m.evictions = counter("genaiguard.evictions", "{trace}", "Live traces forgotten because of the span limit.")()
	return m
}

// count records a verdict.
func (m *metrics) count(r *record, c *config) {
	if r.toolID != noID {
		m.toolIDs[r.toolID].add(1)
	}
	if r.broken == 0 {
		return
	}
	for rule := range r.reportedRules(c).all {
		m.violations[rule].add(1)
	}
	if r.broken&c.rulesBy[Strip]&collisionRules != 0 {
		moved := r.Usage.Less(r.keep)
		m.movedInput.add(moved.In)
		m.movedOutput.add(moved.Out)
	}
}

// observe reports a processor's sizes until stop is called.
func (m *metrics) observe(sizes func() (tracked, held int64)) (stop func() error) {
	tracked, trackedErr := m.meter.Int64ObservableUpDownCounter("genaiguard.spans.tracked",
		metric.WithUnit("{span}"), metric.WithDescription("Spans that count towards the span limit."))
	held, heldErr := m.meter.Int64ObservableUpDownCounter("genaiguard.spans.held",
		metric.WithUnit("{span}"), metric.WithDescription("Ended spans that wait for a verdict."))
	registration, err := m.meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		trackedSpans, heldSpans := sizes()
		o.ObserveInt64(tracked, trackedSpans)
		o.ObserveInt64(held, heldSpans)
		return nil
	}, tracked, held)
	if err := errors.Join(trackedErr, heldErr, err); err != nil {
		otel.Handle(err)
		return func() error { return nil }
	}
	return registration.Unregister
}
