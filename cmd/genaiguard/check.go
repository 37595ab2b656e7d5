package main

import "context"

const checkHelp = `Usage: genaiguard check [flags] [FILE|DIR|-]...

Reports the plain sum of tokens, the total with each call counted once, and the violations.
With no file it reads standard input.
Exits 0 when clean, 2 on unusable input or flags, and 1 on a violation, a mismatch with the invoice,
or if the spans' only counts are under keys that are not read.
`

func check(ctx context.Context, args []string, c console) error {
	flags := newReportFlags(checkHelp, c)
	g, err := flags.parse(args)
	if err != nil {
		return err
	}
	inputs, err := findInputs(flags.Args(), c)
	if err != nil {
		return err
	}
	read, err := gatherInputs(ctx, g, inputs, c)
	if err != nil {
		return err
	}
	return writeReport(standardOutput(c), flags, findings{gaps: read.gaps}, g, c)
}
