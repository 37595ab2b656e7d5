package main

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// newResearcher serves an agent over HTTP. Its reply includes the tokens it used.
func newResearcher(t telemetry, chat modelCall) http.Handler {
	researcher := agent{
		name: "researcher", tracer: t.traces.Tracer(frameworkScope), chat: chat,
		toolName: "forecast",
		tool:     func(context.Context, string) (string, error) { return "Rain all week.", nil },
	}
	serve := func(w http.ResponseWriter, r *http.Request) {
		var asked query
		if err := json.NewDecoder(r.Body).Decode(&asked); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		reply, err := researcher.run(r.Context(), asked.Query)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		_ = json.NewEncoder(w).Encode(reply) // The client reports a broken connection.
	}
	return otelhttp.NewHandler(http.HandlerFunc(serve), "research", httpTracing(t)...)
}

// newPlanner returns an agent whose tool is the remote researcher.
func newPlanner(t telemetry, chat modelCall, researcher *httptest.Server) agent {
	tracer := t.traces.Tracer(frameworkScope)
	client := &http.Client{Transport: otelhttp.NewTransport(researcher.Client().Transport, httpTracing(t)...)}
	research := func(ctx context.Context, question string) (string, error) {
		ctx, span := startAgentSpan(ctx, tracer, "researcher", trace.SpanKindClient)
		defer span.End()
		reply, err := post[answer](ctx, client, researcher.URL, http.Header{}, query{Query: question})
		if err != nil {
			return "", failed(span, err)
		}
		// The echo: the researcher counts these tokens too, out of this process's sight.
		setUsage(span, reply.Usage)
		return reply.Text, nil
	}
	return agent{name: "planner", tracer: tracer, chat: chat, toolName: "research", tool: research}
}

// httpTracing carries the sampling decision and the tenant from one service to the other.
func httpTracing(t telemetry) []otelhttp.Option {
	return []otelhttp.Option{
		otelhttp.WithTracerProvider(t.traces),
		otelhttp.WithPropagators(propagation.NewCompositeTextMapPropagator(propagation.TraceContext{}, propagation.Baggage{})),
	}
}
