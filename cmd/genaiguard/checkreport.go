package main

import (
	"errors"
)

// errFaults says that the report has been written, and is not clean.
var errFaults = errors.New("the traces have faults")

// reportFlags holds the flags that check and run share.
type reportFlags struct {
	*commandFlags
	format *string
	shown  *uint
	bill   *invoice
}

func newReportFlags(help string, c console) *reportFlags {
	f := &reportFlags{commandFlags: newCommandFlags(help, c)}
	f.format = f.choice("format", "`name` of the report's format: text (default) or json", "text", "json")
	f.shown = f.Uint("traces", 3, "`number` of the worst traces to draw")
	f.bill = invoiceFlags(f.commandFlags)
	return f
}

func (f *reportFlags) parse(args []string) (*gatherer, error) {
	g, err := f.commandFlags.parse(args)
	if err == nil && f.Changed("tolerance") && !f.bill.isGiven() {
		return nil, errors.New("--tolerance needs --billed-input, --billed-output or another --billed flag")
	}
	return g, err
}

func (f *reportFlags) wantsJSON() bool { return *f.format == "json" }

// writeReport adds the verdicts on what was gathered to what was found in the reading. It commits out, and returns errFaults if the traces are not clean.
func writeReport(out *output, flags *reportFlags, found findings, g *gatherer, c console) error {
	found.maxWorst, found.keepViolations = *flags.shown, flags.wantsJSON()
	found.unread = g.unread.Findings()
	for report := range g.reports() {
		found.add(report)
	}
	found.billed = flags.bill.reconcile(found.Counted)

	if flags.wantsJSON() {
		if why := found.whyNoTokens(); why != "" {
			c.notef("%s", why)
		}
		if err := writeJSONReport(out.buffer, &found); err != nil {
			return about(out.name, err)
		}
	} else {
		writeTextReport(out, &found, out.colour)
	}
	if err := out.commit(); err != nil {
		return err
	}
	if !found.clean() {
		return errFaults
	}
	return nil
}
