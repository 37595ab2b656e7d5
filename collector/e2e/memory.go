package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

var (
	memorySpans = flag.Int("spans", 10_000_000, "how many spans the memory scenario sends")
	loneAgents  = flag.Int("held", 0, "how many spans with a prompt of 10 KB the memory scenario has held, for each 1,024 others")
)

const (
	mebibyte       = 1 << 20
	containerBytes = 256 * mebibyte
)

// underMemoryLimit sends enough to fill all that the processor remembers, with its default
// limits and memory_limiter set for 256 MiB. No request may be refused.
func underMemoryLimit(ctx context.Context, c *collector) error {
	if err := c.start(ctx); err != nil {
		return err
	}
	var (
		bill     tally
		resident float64
		measured time.Time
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
	cpuSeconds, cpuErr := c.metric(ctx, "otelcol_process_cpu_seconds")
	ofRuntime, runtimeErr := c.metric(ctx, "otelcol_process_runtime_total_sys_memory_bytes")
	counted, countErr := c.metric(ctx, "genaiguard_usage_input_tokens")
	if err := errors.Join(cpuErr, runtimeErr, countErr); err != nil {
		return err
	}
	log.Printf("None of %d spans was refused: %.0f for each second of the Collector's CPU time", bill.Spans, float64(bill.Spans)/cpuSeconds)
	log.Printf("At most %.0f MiB was resident, and %.0f MiB belonged to the Go runtime", resident/mebibyte, ofRuntime/mebibyte)

	// Resident memory also has the mapped pages of the program and of the storage, which
	// the kernel takes back before it kills a container.
	if ofRuntime > containerBytes {
		return errors.New("the Collector outgrew its container")
	}
	if int64(counted) != bill.Tokens.Input {
		return fmt.Errorf("genaiguard.usage.input_tokens is %.0f, want %d", counted, bill.Tokens.Input)
	}
	return nil
}
