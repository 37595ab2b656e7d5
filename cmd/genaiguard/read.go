package main

import (
	"context"
	"errors"
	"io"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/genaiguard/genaiguard/cmd/genaiguard/internal/tracefile"
)

func gatherInputs(ctx context.Context, g *gatherer, inputs []*input, c console) error {
	skipped, err := readAll(ctx, inputs, g.needs(), newProgress(c.err, "read", inputs), func(document ptrace.Traces) error {
		g.add(document)
		return nil
	})
	if err != nil {
		return err
	}
	if skipped > 0 {
		c.notef("skipped %s of logs or metrics", plural(skipped, "document"))
	}
	if g.isEmpty() {
		return noSpans(inputs)
	}
	return nil
}

// noSpans is an error because a gate that was given nothing must not pass.
func noSpans(inputs []*input) error {
	if len(inputs) == 1 {
		return about(inputs[0].name, errors.New("it holds no spans"))
	}
	return errors.New("no input holds a span")
}

// readAll returns how many documents of other signals it skipped.
func readAll(ctx context.Context, inputs []*input, keep tracefile.Filter, p *progress, each func(ptrace.Traces) error) (skipped int, err error) {
	defer p.clear()
	for _, in := range inputs {
		r, err := in.open()
		if err != nil {
			return 0, about(in.name, err)
		}
		var eachErr error
		n, err := tracefile.Read(ctx, io.TeeReader(r, p), keep, func(document ptrace.Traces) error {
			p.show()
			eachErr = each(document)
			return eachErr
		})
		closeErr := r.Close()
		switch {
		case eachErr != nil:
			return 0, eachErr
		case ctx.Err() != nil:
			return 0, context.Cause(ctx)
		case err != nil:
			return 0, about(in.name, err)
		case closeErr != nil:
			return 0, about(in.name, closeErr)
		}
		skipped += n
	}
	return skipped, nil
}
