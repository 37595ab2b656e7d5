package genaiguardtest

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/embedded"
	"go.opentelemetry.io/otel/trace/noop"
)

// A framework often gets its tracer once, at start-up, and such a tracer is bound
// for good to the first global provider. So no test's provider is ever installed
// itself: the one that is forwards to the provider of the test whose turn it is.
var (
	turn    sync.Mutex
	current atomic.Pointer[holder]
)

type holder struct {
	test     string
	provider trace.TracerProvider
}

func installGlobally(t testing.TB, provider trace.TracerProvider) (restore func()) {
	t.Helper()
	if h := current.Load(); h != nil && strings.HasPrefix(t.Name()+"/", h.test+"/") {
		t.Fatalf("genaiguard: %s already has the global provider: use WithGlobal once, in a test or in its subtests", h.test)
	}
	turn.Lock()
	previous := otel.GetTracerProvider()
	current.Store(&holder{t.Name(), provider})
	otel.SetTracerProvider(forwardingProvider{})
	return func() {
		otel.SetTracerProvider(previous)
		current.Store(nil)
		turn.Unlock()
	}
}

type forwardingProvider struct{ embedded.TracerProvider }

func (forwardingProvider) Tracer(name string, opts ...trace.TracerOption) trace.Tracer {
	return forwardingTracer{name: name, opts: opts}
}

type forwardingTracer struct {
	embedded.Tracer
	name string
	opts []trace.TracerOption
}

func (f forwardingTracer) Start(ctx context.Context, name string, opts ...trace.SpanStartOption) (context.Context, trace.Span) {
	var provider trace.TracerProvider = noop.NewTracerProvider()
	if h := current.Load(); h != nil {
		provider = h.provider
	}
	return provider.Tracer(f.name, f.opts...).Start(ctx, name, opts...)
}
