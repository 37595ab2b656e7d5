package main

import (
	"context"
	"fmt"
	"log"
	"path/filepath"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

// beforeTailSampling runs ../sampling.yaml. The connector's sums must be the whole bill,
// and the sampler must keep every costly trace, whole, long before its decision_wait.
func beforeTailSampling(ctx context.Context, c *collector) error {
	const traces, costly = 400, 10_000
	distinct := c.backend.keepDistinct()
	err := c.start(ctx, filepath.Join(c.sourceDir, "sampling.yaml"),
		"yaml:processors::genaiguard::wait_duration: 2s",
		"yaml:processors::tail_sampling::decision_wait_after_root_received: 3s",
		"yaml:processors::tail_sampling::decision_wait: 1h")
	if err != nil {
		return err
	}
	t := newTraffic(traces, 0)
	if err := t.sendBoth(func(td ptrace.Traces) error { return c.send(ctx, td) }); err != nil {
		return err
	}

	var kept int
	check := func() error {
		sums := usage{c.backend.sums["llm.input_tokens"], c.backend.sums["llm.output_tokens"]}
		if sums != t.bill.Tokens {
			return fmt.Errorf("the connector's sums are %+v, want %+v", sums, t.bill.Tokens)
		}
		for id, bill := range t.bills {
			if got, sampled := distinct.byTrace[id]; got != bill && (sampled || bill.Tokens.Input >= costly) {
				return fmt.Errorf("the backend has %+v of trace %s, want %+v", got, id, bill)
			}
		}
		// A little under half are expected.
		if kept = len(distinct.byTrace); kept > traces*2/3 {
			return fmt.Errorf("%d of %d traces were sampled", kept, traces)
		}
		return nil
	}
	if err := poll(ctx, func() (err error) { c.backend.locked(func() { err = check() }); return err }); err != nil {
		return err
	}
	log.Printf("The connector's sums are the bill, %+v, and %d of %d traces were kept whole", t.bill.Tokens, kept, traces)
	return nil
}
