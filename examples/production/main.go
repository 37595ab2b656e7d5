// This example bills three tenants. A planner calls a researcher in another
// service, two layers trace every model call, and a quarter of the traces are
// exported. It prints one trace, and then each tenant's bill beside the guard's
// counters, the layers' own metric and the exported traces.
//
// The set-up to copy is in telemetry.go.
package main

import (
	"context"
	"errors"
	"flag"
	"io"
	"log"
	"os"
	"os/signal"
)

func main() {
	address := flag.String("listen", "", "keep running, and serve metrics for Prometheus at this `address`, such as 127.0.0.1:9464")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	var err error
	if *address == "" {
		err = compare(ctx, os.Stdout)
	} else {
		err = serve(ctx, *address)
	}
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func compare(ctx context.Context, w io.Writer) error {
	got, err := run(ctx, recommended)
	if err != nil {
		return err
	}
	for _, asked := range got.requests {
		if asked.root.IsSampled() {
			got.traceOf(asked).PrintTree(w)
			break
		}
	}
	got.printLedgers(w)
	return nil
}

// run asks one round of questions, and gathers what a backend and Prometheus would have.
func run(ctx context.Context, with settings) (got outcome, err error) {
	d, err := deploy(ctx, with)
	if err != nil {
		return got, err
	}
	defer func() { err = errors.Join(err, d.stop(ctx)) }()

	if got.requests, err = d.askRound(ctx); err != nil {
		return got, err
	}
	if err := d.drain(ctx); err != nil {
		return got, err
	}
	got.spans = d.backend.Spans()
	for _, t := range d.services {
		families, err := t.registry.Gather()
		if err != nil {
			return got, err
		}
		got.metrics = append(got.metrics, families...)
	}
	return got, nil
}
