package main

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/genaiguard/genaiguard/render"
)

// These write to an output, which keeps the first error for its commit.

func writeLedgerTable(w io.Writer, l *ledger) {
	lines := [][]string{mapped(l.columns(), render.Text)}
	for _, row := range l.sortedRows() {
		values := mapped(row.values, func(value string) string { return cmp.Or(render.Text(value), "(none)") })
		lines = append(lines, append(values, row.numbers(grouped)...))
	}
	total := make([]string, len(l.keys))
	total[0] = "Total"
	writeTable(w, append(lines, append(total, l.total.numbers(grouped)...)), len(l.keys), "  ")
}

func writeLedgerCSV(w io.Writer, l *ledger) {
	records := [][]string{mapped(l.columns(), spreadsheetText)}
	for _, row := range l.sortedRows() {
		records = append(records, append(mapped(row.values, spreadsheetText), row.numbers(digits)...))
	}
	_ = csv.NewWriter(w).WriteAll(records)
}

// lossyNumber matches what a spreadsheet would turn into a number that reads differently:
// with a zero in front or at the end of a fraction, an exponent, or over eleven digits.
var lossyNumber = regexp.MustCompile(`^\s*(0\d+|\d*\.\d*0|[\d.]+[eE][+-]?\d+|\d{12,})\s*$`)

// spreadsheetText keeps a spreadsheet from taking text for a formula, or changing an id.
func spreadsheetText(text string) string {
	text = escapeUnprintable(text)
	if strings.IndexAny(strings.TrimSpace(text), "=+-@＝＋－＠") == 0 || lossyNumber.MatchString(text) {
		return "'" + text
	}
	return text
}

// writeLedgerJSON writes an array with an object on each line.
func writeLedgerJSON(w io.Writer, l *ledger) {
	names, separator := mapped(l.columns(), quoteForTerminal), ""
	fmt.Fprint(w, "[")
	for _, row := range l.sortedRows() {
		members := append(mapped(row.values, quoteForTerminal), row.numbers(digits)...)
		for i := range members {
			members[i] = names[i] + ": " + members[i]
		}
		fmt.Fprintf(w, "%s\n  {%s}", separator, strings.Join(members, ", "))
		separator = ","
	}
	fmt.Fprint(w, "\n]\n")
}

func digits(n int64) string { return strconv.FormatInt(n, 10) }

func mapped(texts []string, change func(string) string) []string {
	changed := make([]string, len(texts))
	for i, text := range texts {
		changed[i] = change(text)
	}
	return changed
}
