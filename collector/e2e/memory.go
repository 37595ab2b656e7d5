package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

var (
	memorySpans = flag.Int("spans", 1_500_000, "how many spans the memory scenario sends")
	loneAgents  = flag.Int("held", 0, "how many spans with a prompt of 10 KB the memory scenario has held, for each 1,024 others")
)

// underMemoryLimit sends enough to fill all that the processor remembers, with its default
// limits and memory_limiter set for 256 MiB. No request may be refused.
func underMemoryLimit(ctx context.Context, c *collector) error {
	if err := c.start(ctx); err != nil {
		return err
	}
	var (
		bill            tally
		resident        float64
		began, measured = time.Now(), time.Time{}
	)
	for bill.Spans < *memorySpans {
		t := newTraffic(64, 64)
		t.addLoneAgents(*loneAgents)
		if err := t.sendBoth(func(td ptrace.Traces) error { return c.send(ctx, td) }); err != nil {
			return fmt.Errorf("after %d spans: %w", bill.Spans, err)
		}
		bill = bill.plus(t.bill)
		if time.Since(measured) > time.Second {
			now, err := c.metric(ctx, "otelcol_process_memory_rss")
			if err != nil {
				return err
			}
			resident, measured = max(resident, now), time.Now()
		}
	}
	if err := c.backend.await(ctx, bill, func() tally { return c.backend.all }); err != nil {
		return err
	}
	log.Printf("None of %d spans was refused: %.0f spans a second, at most %.0f MiB resident",
		bill.Spans, float64(bill.Spans)/time.Since(began).Seconds(), resident/(1<<20))

	counted, err := c.metric(ctx, "genaiguard_usage_input_tokens")
	if err == nil && int64(counted) != bill.Tokens.Input {
		return fmt.Errorf("genaiguard.usage.input_tokens is %.0f, want %d", counted, bill.Tokens.Input)
	}
	return err
}
