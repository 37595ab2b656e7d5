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

	exporter := tracetest.NewInMemoryExporter() // In production, an OTLP exporter.
	var export sdktrace.TracerProviderOption
	if guarded {
		export = genaiguard.WithBatcher(exporter)
	} else {
		export = sdktrace.WithBatcher(exporter)
	}
	provider := sdktrace.NewTracerProvider(export, sdktrace.WithSampler(sdktrace.AlwaysSample()))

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
	err = errors.Join(err, provider.ForceFlush(ctx))
	spans := exporter.GetSpans() // It forgets them when it is shut down.
	return arrivals.Run{Billed: model.TakeBill(), Spans: spans}, errors.Join(err, provider.Shutdown(ctx))
}
