package main

import (
	"bufio"
	"context"
	"errors"
)

const checkHelp = `Usage: genaiguard check [flags] [FILE|DIR|-]...

Reports the plain sum of tokens, the total with each call counted once, and the violations.
With no file it reads standard input.
Exits 0 when clean, 1 on a violation or a mismatch with the invoice, 2 on unusable input or flags.
`

func check(ctx context.Context, args []string, c console) error {
	flags := newCommandFlags(checkHelp, c)
	format := flags.choice("format", "`name` of the report's format: text (default) or json", "text", "json")
	shown := flags.Uint("traces", 3, "`number` of the worst traces to draw")
	bill := invoiceFlags(flags)
	auditor, inputs, err := flags.parse(args, c)
	if err != nil {
		return err
	}
	if flags.Changed("tolerance") && bill.Input == nil && bill.Output == nil {
		return errors.New("--tolerance needs --billed-input or --billed-output")
	}

	reports, err := gather(ctx, auditor, inputs, c)
	if err != nil {
		return err
	}
	found := findings{maxWorst: *shown, keepViolations: *format == "json"}
	for report := range reports {
		found.add(report)
	}
	found.billed = bill.reconcile(found.Totals)

	out := bufio.NewWriter(c.out)
	if *format == "json" {
		if found.GenAISpans == 0 {
			c.notef("%s", found.noGenAI())
		}
		err = writeJSONReport(out, &found)
	} else {
		writeTextReport(out, &found, wantsColour(c.out))
	}
	if err == nil {
		err = out.Flush()
	}
	switch {
	case err != nil:
		return about("standard output", err)
	case !found.clean():
		return errFaults
	}
	return nil
}
