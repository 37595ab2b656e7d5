package main

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/cmd/genaiguard/internal/tracefile"
	"github.com/genaiguard/genaiguard/render"
)

const fixHelp = `Usage: genaiguard fix [flags] [FILE|DIR|-]...

Writes the traces as OTLP with each token counted once, to standard output or to --output.
With no file it reads standard input. It never writes over an input.
Exits 0 when the output is written, 2 on unusable input or flags.
`

func fix(ctx context.Context, args []string, c console) error {
	flags := newCommandFlags(fixHelp, c)
	flags.Func("aggregate-prefix", "`prefix` of the keys that stripped usage moves to (default app.aggregate.usage.)", func(prefix string) error {
		flags.options = append(flags.options, genaiguard.WithAggregatePrefix(prefix))
		return nil
	})
	path := flags.StringP("output", "o", "-", "`file` to write; gzipped if its name ends in .gz")
	format := flags.choice("format", "`name` of the output's format: json or protobuf (default protobuf for .pb and .binpb, else json)", "json", "protobuf")
	g, err := flags.parse(args)
	if err != nil {
		return err
	}
	inputs, err := findInputs(flags.Args(), c)
	if err != nil {
		return err
	}
	write := traceWriter(*format, *path)

	// An interrupt must not leave a temporary file behind.
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	context.AfterFunc(ctx, stop) // a second one ends the process at once
	out, err := openOutput(*path, inputs, c)
	if err != nil {
		return err
	}
	defer out.discard()
	again, release := rereadable(inputs)
	defer release()

	// A span's verdict may rest on the last line of the input, so the first pass only judges.
	read, err := gatherInputs(ctx, g, inputs, c)
	if err != nil {
		return err
	}
	again = slices.DeleteFunc(again, read.hasSkipped)
	found := findings{gaps: read.gaps, unread: g.unread.Findings()}
	r := newRepairer(g.auditor)
	for report := range g.reports() {
		found.add(report)
		r.plan(&report)
	}
	_, err = readAll(ctx, again, tracefile.Filter{}, newProgress(c.err, "repaired", again), func(document ptrace.Traces) error {
		r.repair(document)
		return write(out, document)
	})
	if err != nil {
		return err
	}
	if err := out.commit(); err != nil {
		return err
	}
	summariseFix(c, &found, r.withheld, out.name)
	return nil
}

func summariseFix(c console, f *findings, withheld int, destination string) {
	c.notef("wrote %s to %s", plural(f.Spans+f.RepeatedSpans-withheld, "span"), destination)
	if f.GenAISpans == 0 {
		c.notef("%s", f.noGenAI())
	} else {
		c.notef("the input had %s: plain sum %s, counted %s", plural(f.violationCount, "violation"), render.Tokens(f.PlainSum), render.Tokens(f.Counted))
	}
	for _, gap := range f.gaps {
		c.notef("the output is incomplete: %s", gap)
	}
	if withheld > 0 {
		c.notef("left out %s that broke a rule whose action is reject", plural(withheld, "span"))
	}
	if f.RepeatedSpans > 0 {
		c.notef("kept %s of a span, repaired like the first copy; a sum of the output must count each span id once", plural(f.RepeatedSpans, "repeat"))
	}
	writeUnread(c.err, f)
}
