package wiring

import (
	"context"
	"errors"
	"net/http"
	"time"

	"go.opentelemetry.io/otel"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

const flushTimeout = 5 * time.Second

// FlushAfter exports a request's spans and counters before its handler returns, for
// hosts that freeze a process between requests. Put it outside otelhttp's handler,
// so that the server span has ended.
func FlushAfter(next http.Handler, traces *sdktrace.TracerProvider, metrics *sdkmetric.MeterProvider) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer func() {
			// A client that hangs up cancels the request's context, but its tokens are spent.
			ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), flushTimeout)
			defer cancel()
			// Spans go first, since the guard counts a held span when it lets it go.
			if err := errors.Join(traces.ForceFlush(ctx), metrics.ForceFlush(ctx)); err != nil {
				otel.Handle(err)
			}
		}()
		next.ServeHTTP(w, r)
	})
}
