package main

import (
	"context"
	"net/http"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/baggage"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/examples/internal/scripted"
)

type modelCall func(context.Context, scripted.MessagesRequest) (scripted.MessagesResponse, error)

// newModelCall traces each call twice, as when a framework and its client library are both instrumented.
func newModelCall(t telemetry, model *scripted.Model) (modelCall, error) {
	send := func(ctx context.Context, request scripted.MessagesRequest) (scripted.MessagesResponse, error) {
		return post[scripted.MessagesResponse](ctx, model.Client(), model.URL+"/v1/messages",
			http.Header{"Authorization": {"Bearer " + scripted.APIKey}}, request)
	}
	client, err := addLayer(t, "model-client", send)
	if err != nil {
		return nil, err
	}
	return addLayer(t, frameworkScope, client)
}

// addLayer writes the span and the metric that the GenAI conventions ask of an instrumentation.
func addLayer(t telemetry, scope string, next modelCall) (modelCall, error) {
	tracer := t.traces.Tracer(scope)
	tokenUsage, err := t.metrics.Meter(scope).Int64Histogram("gen_ai.client.token.usage", metric.WithUnit("{token}"))
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, request scripted.MessagesRequest) (scripted.MessagesResponse, error) {
		call := []attribute.KeyValue{
			operationName.String("chat"),
			attribute.String("gen_ai.provider.name", "loopback"),
			attribute.String("gen_ai.request.model", request.Model),
		}
		ctx, span := tracer.Start(ctx, "chat "+request.Model, trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(call...))
		defer span.End()

		reply, err := next(ctx, request)
		if err != nil {
			return reply, failed(span, err)
		}
		used := reply.Usage.Tokens()
		span.SetAttributes(attribute.String("gen_ai.response.id", reply.ID))
		setUsage(span, used)
		recordToolCalls(ctx, reply)

		// Real layers leave the tenant out. It is here only to compare this metric with each bill.
		tenant := attribute.String(tenantKey, baggage.FromContext(ctx).Member(tenantKey).Value())
		for tokenType, count := range map[string]int64{"input": used.Input, "output": used.Output} {
			tokenUsage.Record(ctx, count, metric.WithAttributes(call...),
				metric.WithAttributes(tenant, attribute.String("gen_ai.token.type", tokenType)))
		}
		return reply, nil
	}, nil
}

// recordToolCalls lets the guard check the tool spans' ids without seeing any content.
func recordToolCalls(ctx context.Context, reply scripted.MessagesResponse) {
	var calls []genaiguard.ToolCall
	for _, block := range reply.Content {
		if block.Type == "tool_use" {
			calls = append(calls, genaiguard.ToolCall{ID: block.ID, Name: block.Name})
		}
	}
	genaiguard.RecordToolCalls(ctx, calls...)
}
