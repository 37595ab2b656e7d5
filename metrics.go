package genaiguard

import (
	"context"
	"errors"
	"slices"
	"strings"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"
	"go.opentelemetry.io/otel/sdk/resource"

	"github.com/genaiguard/genaiguard/internal/spanfacts"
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

type metrics struct {
	config *config
	meter  metric.Meter

	usage [spanfacts.Reasoning + 1]metric.Int64Counter // by meaning; none for a total
	cost  metric.Float64Counter

	traces                  [summaryCount]series
	violations              [ruleCount]series
	toolIDs                 [idVerdictCount]series
	earlyReleases           [releaseReasonCount]series
	movedInput, movedOutput series
	evictions               series
}

func newMetrics(c *config) *metrics {
	m := &metrics{config: c, meter: c.meterProvider.Meter(meterName)}
	counter := func(name, unit, description string) metric.Int64Counter {
		instrument, err := m.meter.Int64Counter(name, metric.WithUnit(unit), metric.WithDescription(description))
		if err != nil {
			otel.Handle(err)
			return noop.Int64Counter{}
		}
		return instrument
	}
	with := func(counter metric.Int64Counter, attrs ...attribute.KeyValue) series {
		return series{counter, []metric.AddOption{metric.WithAttributes(attrs...)}}
	}

	m.usage[spanfacts.Input] = counter("genaiguard.usage.input_tokens", "{token}", "Input tokens, cached ones included, each call once.")
	m.usage[spanfacts.Output] = counter("genaiguard.usage.output_tokens", "{token}", "Output tokens, reasoning included, each call once.")
	m.usage[spanfacts.CacheRead] = counter("genaiguard.usage.cache_read_tokens", "{token}", "Input tokens that were read from a cache.")
	m.usage[spanfacts.CacheWrite] = counter("genaiguard.usage.cache_write_tokens", "{token}", "Input tokens that were written to a cache.")
	m.usage[spanfacts.Reasoning] = counter("genaiguard.usage.reasoning_tokens", "{token}", "Output tokens that were spent on reasoning.")
	var err error
	if m.cost, err = m.meter.Float64Counter("genaiguard.usage.cost", metric.WithDescription("The cost that spans report, each call once.")); err != nil {
		otel.Handle(err)
		m.cost = noop.Float64Counter{}
	}

	traces := counter("genaiguard.traces", "{trace}", "Roots of traces with usage, by how sure their total is.")
	for summary, name := range summaryNames {
		m.traces[summary] = with(traces, attribute.String("accounting", name))
	}
	violations := counter("genaiguard.violations", "{violation}", "Rules broken, other than ignored ones.")
	for rule := range ruleCount {
		action := c.action(rule)
		if action == Reject && c.onlyChecks {
			action = Flag // a flush returns the error, but no span is withheld
		}
		m.violations[rule] = with(violations, attribute.Stringer("rule", rule), attribute.Stringer("action", action))
	}
	toolIDs := counter("genaiguard.tool_call_ids", "{span}", "Tool spans with a call id, by verdict.")
	for verdict, name := range idVerdictNames {
		m.toolIDs[verdict] = with(toolIDs, attribute.String("verdict", name))
	}
	early := counter("genaiguard.early_releases", "{span}", "Spans passed on before their verdict was final.")
	for reason, name := range releaseReasonNames {
		m.earlyReleases[reason] = with(early, attribute.String("reason", name))
	}
	moved := counter("genaiguard.tokens.moved", "{token}", "Tokens moved out of the usage keys.")
	m.movedInput = with(moved, attribute.String("gen_ai.token.type", "input"))
	m.movedOutput = with(moved, attribute.String("gen_ai.token.type", "output"))
	m.evictions = with(counter("genaiguard.evictions", "{trace}", "Live traces forgotten because of the span limit."))
	return m
}

// count records a verdict.
func (m *metrics) count(o *outcome) {
	if o.toolID != noID {
		m.toolIDs[o.toolID].add(1)
	}
	if o.summary != noSummary {
		m.traces[o.summary].add(1)
	}
	rules := o.reportedRules(m.config)
	for rule := range rules.all {
		m.violations[rule].add(1)
	}
	if rules&m.config.rulesBy[Strip]&collisionRules != 0 {
		moved := o.Written.Less(o.keep)
		m.movedInput.add(moved.In)
		m.movedOutput.add(moved.Out)
	}
	if !o.keep.IsZero() && m.countsUsage() {
		m.countUsage(o)
	}
}

// countsUsage reports whether anyone would read the result of countUsage.
func (m *metrics) countsUsage() bool {
	for _, counter := range m.usage {
		if counter != nil && counter.Enabled(context.Background()) {
			return true
		}
	}
	return m.cost.Enabled(context.Background())
}

// countUsage records what a span keeps, whatever the actions are.
func (m *metrics) countUsage(o *outcome) {
	kept := o.keep
	if o.metered != nil {
		kept = kept.Less(*o.metered)
	}
	// Copies, since a series keeps its attributes for good.
	attrs := make([]attribute.KeyValue, 0, 2+len(o.labels)/2)
	for pair := range slices.Chunk(o.labels, 2) {
		attrs = append(attrs, attribute.String(strings.Clone(pair[0]), strings.Clone(pair[len(pair)-1])))
	}
	if model := o.model(); model != "" {
		attrs = append(attrs, modelKey.String(strings.Clone(model)))
	}
	if provider := o.provider(); provider != "" {
		attrs = append(attrs, attribute.String("gen_ai.provider.name", strings.Clone(provider)))
	}
	ctx, options := context.Background(), []metric.AddOption{metric.WithAttributeSet(attribute.NewSet(attrs...))}
	for meaning, counter := range m.usage {
		if n := countOf(&kept, spanfacts.Meaning(meaning)); counter != nil && n > 0 {
			counter.Add(ctx, n, options...)
		}
	}
	if kept.Cost > 0 {
		m.cost.Add(ctx, kept.Cost, options...)
	}
}

// labelsOf returns each of these keys and its value, on a span or else on its resource.
func labelsOf(keys []attribute.Key, attrs []attribute.KeyValue, from *resource.Resource) (labels []string) {
	for _, key := range keys {
		value, found := from.Set().Value(key)
		for i := range attrs {
			if attrs[i].Key == key {
				value, found = attrs[i].Value, true
			}
		}
		if found {
			labels = append(labels, string(key), value.String())
		}
	}
	return labels
}

// observe reports a processor's sizes until stop is called.
func (m *metrics) observe(sizes func() (tracked, held int)) (stop func() error) {
	tracked, trackedErr := m.meter.Int64ObservableUpDownCounter("genaiguard.spans.tracked",
		metric.WithUnit("{span}"), metric.WithDescription("Spans that count towards the span limit."))
	held, heldErr := m.meter.Int64ObservableUpDownCounter("genaiguard.spans.held",
		metric.WithUnit("{span}"), metric.WithDescription("Ended spans that wait for a verdict."))
	registration, err := m.meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		trackedSpans, heldSpans := sizes()
		o.ObserveInt64(tracked, int64(trackedSpans))
		o.ObserveInt64(held, int64(heldSpans))
		return nil
	}, tracked, held)
	if err := errors.Join(trackedErr, heldErr, err); err != nil {
		otel.Handle(err)
		return func() error { return nil }
	}
	return registration.Unregister
}
