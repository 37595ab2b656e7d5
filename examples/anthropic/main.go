// This example runs the Anthropic SDK, which traces by default, under an
// application that also writes agent and chat spans of its own. It prints what
// arrived beside the model's bill, with the guard and without.
package main

import (
	"context"
	"errors"
	"log"
	"os"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/examples/internal/arrivals"
	"github.com/genaiguard/genaiguard/examples/internal/scripted"
)

func main() {
	ctx := context.Background()
	guarded, err := run(ctx, true)
	if err != nil {
		log.Fatal(err)
	}
	unguarded, err := run(ctx, false)
	if err != nil {
		log.Fatal(err)
	}
	guarded.PrintTree(os.Stdout)
	unguarded.PrintTotals(os.Stdout, "without the guard")
	guarded.PrintTotals(os.Stdout, "with the guard")
}

func run(ctx context.Context, guarded bool) (arrivals.Run, error) {
	model := scripted.Start()
	defer model.Close()

	backend := tracetest.NewSpanRecorder() // In production, a batch processor and an exporter.
	var processor sdktrace.SpanProcessor = backend
	if guarded {
		processor = genaiguard.New(backend)
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(processor), sdktrace.WithSampler(sdktrace.AlwaysSample()))

	app := travelApp{
		tracer: provider.Tracer("travel-app"),
		client: anthropic.NewClient(
			option.WithTracerProvider(provider),
			// The rest keeps the example on loopback, whatever the environment says.
			option.WithOpenTelemetryTraces(true),
			option.WithoutEnvironmentDefaults(),
			option.WithBaseURL(model.URL),
			option.WithHTTPClient(model.Client()),
			option.WithAPIKey(scripted.APIKey),
		),
	}
	_, err := app.plan(ctx, "What should I pack for Lisbon?")
	err = errors.Join(err, provider.Shutdown(ctx))
	return arrivals.Run{Billed: model.TakeBill(), Spans: tracetest.SpanStubsFromReadOnlySpans(backend.Ended())}, err
}
