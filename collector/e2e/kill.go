package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

var restarts = flag.Int("restarts", 15, "how often the kill scenario stops the Collector")

// killedUnderLoad stops the Collector at random moments while senders retry as SDKs do.
// Every acknowledged span must arrive, and the distinct ones must sum to the bill.
func killedUnderLoad(ctx context.Context, c *collector) error {
	const senders, shortWait = 3, "yaml:processors::genaiguard::wait_duration: 1s"
	distinct := c.backend.keepDistinct()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var (
		sending sync.WaitGroup
		enough  atomic.Bool
		bills   [senders]tally
		errs    [senders]error
	)
	for i := range senders {
		sending.Go(func() { bills[i], errs[i] = sendWithRetries(ctx, c, &enough) })
	}
	err := restartAtRandom(ctx, c, shortWait)
	if enough.Store(true); err != nil {
		cancel()
	}
	sending.Wait()
	if err := errors.Join(err, errors.Join(errs[:]...)); err != nil {
		return err
	}

	var bill tally
	for _, b := range bills {
		bill = bill.plus(b)
	}
	if err := c.backend.await(ctx, bill, func() tally { return distinct.all }); err != nil {
		return err
	}
	err = c.stop(os.Interrupt)
	c.backend.locked(func() {
		log.Printf("After %d restarts the backend has the bill, %+v, and %d second copies", *restarts, bill, c.backend.all.Spans-bill.Spans)
		if distinct.differing > 0 {
			err = fmt.Errorf("%d spans came twice with different tokens", distinct.differing)
		}
	})
	return err
}

// restartAtRandom leaves the Collector running. One stop in five is a clean one.
func restartAtRandom(ctx context.Context, c *collector, config string) error {
	for i := range *restarts {
		if err := c.start(ctx, config); err != nil {
			return err
		}
		time.Sleep(rand.N(2 * time.Second))
		signal := os.Kill
		if i%5 == 4 {
			signal = os.Interrupt
		}
		if err := c.stop(signal); err != nil {
			return err
		}
	}
	return c.start(ctx, config)
}

// sendWithRetries returns the bill of what was acknowledged.
func sendWithRetries(ctx context.Context, c *collector, enough *atomic.Bool) (bill tally, err error) {
	for !enough.Load() && err == nil {
		t := newTraffic(10, 2)
		t.addLoneAgents(1)
		bill = bill.plus(t.bill)
		err = t.sendBoth(func(td ptrace.Traces) error {
			time.Sleep(rand.N(10 * time.Millisecond))
			return poll(ctx, func() error { return c.send(ctx, td) })
		})
	}
	return bill, err
}
