package main

import (
	"fmt"
	"io"

	dto "github.com/prometheus/client_model/go"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/genaiguard/genaiguard/examples/internal/arrivals"
	"github.com/genaiguard/genaiguard/examples/internal/scripted"
)

// A ledger is each tenant's tokens according to one source.
type ledger map[string]scripted.Tokens

func (l ledger) add(tenant string, tokens scripted.Tokens) { l[tenant] = l[tenant].Plus(tokens) }

// An outcome is what a round cost, and all that the services told of it.
type outcome struct {
	requests []request
	spans    tracetest.SpanStubs
	metrics  []*dto.MetricFamily
}

func (o outcome) bill() ledger {
	sums := ledger{}
	for _, asked := range o.requests {
		sums.add(asked.tenant, asked.billed.Tokens)
	}
	return sums
}

func (o outcome) guardCounters() ledger {
	sums := ledger{}
	o.eachSeries(func(name string, series *dto.Metric) {
		tenant, count := label(series, tenantKey), int64(series.GetCounter().GetValue())
		switch name {
		case "genaiguard_usage_input_tokens_total":
			sums.add(tenant, scripted.Tokens{Input: count})
		case "genaiguard_usage_output_tokens_total":
			sums.add(tenant, scripted.Tokens{Output: count})
		case "genaiguard_usage_cache_read_tokens_total":
			sums.add(tenant, scripted.Tokens{CacheRead: count})
		case "genaiguard_usage_cache_write_tokens_total":
			sums.add(tenant, scripted.Tokens{CacheWrite: count})
		}
	})
	return sums
}

func (o outcome) layersHistogram() ledger {
	sums := ledger{}
	o.eachSeries(func(name string, series *dto.Metric) {
		if name != "gen_ai_client_token_usage" {
			return
		}
		tenant, sum := label(series, tenantKey), int64(series.GetHistogram().GetSampleSum())
		if label(series, "gen_ai_token_type") == "input" {
			sums.add(tenant, scripted.Tokens{Input: sum})
		} else {
			sums.add(tenant, scripted.Tokens{Output: sum})
		}
	})
	return sums
}

func (o outcome) exportedTraces() ledger {
	sums := ledger{}
	for _, span := range o.spans {
		sums.add(arrivals.Value(span, tenantKey).AsString(), arrivals.Run{Spans: tracetest.SpanStubs{span}}.Arrived().Tokens)
	}
	return sums
}

// traceOf returns the spans that arrived for one request.
func (o outcome) traceOf(asked request) arrivals.Run {
	run := arrivals.Run{Billed: asked.billed}
	for _, span := range o.spans {
		if span.SpanContext.TraceID() == asked.root.TraceID() {
			run.Spans = append(run.Spans, span)
		}
	}
	return run
}

func (o outcome) eachSeries(visit func(name string, series *dto.Metric)) {
	for _, family := range o.metrics {
		for _, series := range family.GetMetric() {
			visit(family.GetName(), series)
		}
	}
}

func label(series *dto.Metric, name string) string {
	for _, pair := range series.GetLabel() {
		if pair.GetName() == name {
			return pair.GetValue()
		}
	}
	return ""
}

func (o outcome) printLedgers(w io.Writer) {
	sources := []struct {
		name string
		ledger
	}{
		{"the model's bill", o.bill()},
		{"genaiguard.usage.*", o.guardCounters()},
		{"gen_ai.client.token.usage", o.layersHistogram()},
		{"exported traces", o.exportedTraces()},
	}
	for _, tenant := range tenants() {
		fmt.Fprintf(w, "%-28s %6s %7s %11s %12s\n", tenant, "input", "output", "cache read", "cache write")
		for _, source := range sources {
			t := source.ledger[tenant]
			fmt.Fprintf(w, "  %-26s %6d %7d %11d %12d\n", source.name, t.Input, t.Output, t.CacheRead, t.CacheWrite)
		}
	}
}
