package main

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// serve answers one request.
func (a *agent) serve(ctx context.Context) error {
	done := make(chan error, 2)
	server := &http.Server{Addr: *listen, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		a.research(propagation.TraceContext{}.Extract(r.Context(), propagation.HeaderCarrier(r.Header)))
		done <- json.NewEncoder(w).Encode(a.billed)
	})}
	go func() { done <- server.ListenAndServe() }()
	return errors.Join(<-done, server.Shutdown(ctx))
}

func (a *agent) research(ctx context.Context) {
	ctx, post := a.tracer.Start(ctx, "POST /", trace.WithSpanKind(trace.SpanKindServer))
	defer post.End()
	ctx, span := a.start(ctx, "invoke_agent", "researcher")
	defer span.End()
	a.chat(ctx, 2100, 150)
	a.chat(ctx, 2600, 200)
	report(span, a.billed)
}
