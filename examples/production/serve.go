package main

import (
	"context"
	"errors"
	"log"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const roundInterval = 5 * time.Second

// serve keeps the tenants asking, and serves each service's metrics, until ctx ends.
func serve(ctx context.Context, address string) (err error) {
	// An interrupt ends the loop, and must not cut a round or the shutdown short.
	work := context.WithoutCancel(ctx)
	d, err := deploy(work, recommended)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.stop(work)) }()

	mux := http.NewServeMux()
	for name, t := range d.services {
		mux.Handle("GET /"+name+"/metrics", promhttp.HandlerFor(t.registry, promhttp.HandlerOpts{}))
		log.Printf("metrics at http://%s/%s/metrics", address, name)
	}
	server := &http.Server{Addr: address, Handler: mux}
	defer func() { err = errors.Join(err, server.Shutdown(work)) }()
	serverFailed := make(chan error, 1)
	go func() { serverFailed <- server.ListenAndServe() }()

	for {
		select {
		case <-ctx.Done():
			return nil
		case err := <-serverFailed:
			return err
		case <-time.After(roundInterval):
			if _, err := d.askRound(work); err != nil {
				return err
			}
		}
	}
}
