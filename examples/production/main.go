// This example is a production set-up on loopback: two services, each with a
// guard, a batch processor and the OTLP/HTTP exporter, and a receiver. The
// planner calls the researcher through otelhttp, and repeats the usage that it
// returns. It prints what the receiver got beside the model's bill.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http/httptest"
	"os"

	"github.com/genaiguard/genaiguard/examples/internal/arrivals"
	"github.com/genaiguard/genaiguard/examples/internal/scripted"
)

func main() {
	setups := []struct {
		label   string
		protect protection
	}{
		{"without the guard", noGuard},
		{"guard, no WithRemoteUsage", localGuard},
		{"guard and WithRemoteUsage", fullGuard},
	}
	var last arrivals.Run
	for _, setup := range setups {
		var err error
		if last, err = run(context.Background(), setup.protect); err != nil {
			log.Fatal(err)
		}
		last.PrintTotals(os.Stdout, setup.label)
	}
	fmt.Println()
	last.PrintTree(os.Stdout)
}

// run starts everything, asks one question, and shuts the services down.
func run(ctx context.Context, protect protection) (arrivals.Run, error) {
	model := scripted.Start()
	defer model.Close()
	backend := startReceiver()
	defer backend.Close()

	// The services share no provider, so neither guard sees the other's spans.
	researcherProvider, err := newTracerProvider(ctx, "researcher", backend.Server, protect)
	if err != nil {
		return arrivals.Run{}, err
	}
	plannerProvider, err := newTracerProvider(ctx, "planner", backend.Server, protect)
	if err != nil {
		return arrivals.Run{}, errors.Join(err, researcherProvider.Shutdown(ctx))
	}

	researcher := httptest.NewServer(newResearcher(researcherProvider, model))
	_, err = newPlanner(plannerProvider, model, researcher).run(ctx, "What should I pack for Lisbon?")

	// Stop serving first, so that every span has ended when the providers flush.
	researcher.Close()
	err = errors.Join(err, plannerProvider.Shutdown(ctx), researcherProvider.Shutdown(ctx))
	return arrivals.Run{Billed: model.TakeBill(), Spans: backend.received()}, err
}
