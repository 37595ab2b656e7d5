package main

import (
	"context"
	"strings"

	"github.com/genaiguard/genaiguard"
)

const reportHelp = `Usage: genaiguard report [flags] [FILE|DIR|-]...

Splits the total, with each call counted once, by model, agent, day or any attribute.
With no file it reads standard input.
Exits 0 when the rows are written, 1 if the spans' only counts are under keys that are not read,
2 on unusable input or flags.
`

func reportUsage(ctx context.Context, args []string, c console) error {
	flags := newCommandFlags(reportHelp, c)
	by := flags.StringArray("by", nil, "`keys` to group by, with commas between: model (default), agent, day, or an attribute of the call, its ancestors or its resource")
	since := flags.String("since", "", "count calls that began at this `time` or later, as 2026-03-01 or 2026-03-01T09:30:00Z")
	until := flags.String("until", "", "count calls that began before this `time`")
	zone := flags.String("time-zone", "UTC", "`name` of the zone of day, and of a --since or --until that has none")
	format := flags.choice("format", "`name` of the format: table (default), json or csv", "table", "json", "csv")
	g, err := flags.parse(args)
	if err != nil {
		return err
	}
	p, err := parsePeriod(*since, *until, *zone)
	if err != nil {
		return err
	}
	keys := []string{byModel}
	if flags.Changed("by") {
		keys = mapped(strings.Split(strings.Join(*by, ","), ","), strings.TrimSpace)
	}
	l, err := newLedger(keys, p)
	if err != nil {
		return err
	}
	inputs, err := findInputs(flags.Args(), c)
	if err != nil {
		return err
	}
	g.labels = newLabels(l.attributes())
	read, err := gatherInputs(ctx, g, inputs, c)
	if err != nil {
		return err
	}

	found := findings{gaps: read.gaps, unread: g.unread.Findings()}
	for report := range g.reports() {
		found.Add(report.Totals)
		found.traces++
		for span, values := range g.labels.spans(&report) {
			l.add(span, values)
		}
	}
	if err := writeLedger(standardOutput(c), l, *format); err != nil {
		return err
	}
	noteLedgerCaveats(c, l, &found)
	if found.readsNothing() {
		return errFaults
	}
	return nil
}

func writeLedger(out *output, l *ledger, format string) error {
	switch format {
	case "json":
		writeLedgerJSON(out, l)
	case "csv":
		writeLedgerCSV(out, l)
	default:
		writeLedgerTable(out, l)
	}
	return out.commit()
}

// noteLedgerCaveats says what the rows cannot show.
func noteLedgerCaveats(c console, l *ledger, f *findings) {
	switch why := f.whyNoTokens(); {
	case why != "":
		c.notef("%s", why)
	case len(l.rows) == 0 && f.High != (genaiguard.Usage{}):
		c.notef("no call began in that period")
	}
	for _, key := range l.keysWithNoValue() {
		c.notef("no call has a value for %s", key)
	}
	if f.Ambiguous {
		c.notef("the total of these traces is a best estimate; check gives its bounds and the causes")
	}
	for _, gap := range f.gaps {
		c.notef("the rows are incomplete: %s", gap)
	}
	writeUnread(c.err, f)
}
