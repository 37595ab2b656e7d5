package main

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/term"
)

type console struct {
	in       io.Reader
	out, err io.Writer
}

func (c console) notef(format string, args ...any) {
	fmt.Fprintln(c.err, "genaiguard:", escapeUnprintable(fmt.Sprintf(format, args...)))
}

func isTerminal[Stream any](stream Stream) bool {
	file, ok := any(stream).(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func wantsColour(w io.Writer) bool {
	return isTerminal(w) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

// escapeUnprintable writes each character that could drive a terminal as a JSON escape.
// Unlike render.Text it cuts nothing, so it suits paths and JSON.
func escapeUnprintable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if strconv.IsPrint(r) {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return b.String()
}

var escapeQuotes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// quoteForTerminal returns a JSON string. It escapes more than JSON must, which lets through the
// control characters from U+007F up.
func quoteForTerminal(text string) string {
	return `"` + escapeUnprintable(escapeQuotes.Replace(text)) + `"`
}

// writeTable aligns the first textColumns to the left, and the others to the right.
func writeTable(w io.Writer, rows [][]string, textColumns int, gap string) {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	for i := range textColumns {
		widths[i] = -widths[i]
	}
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = fmt.Sprintf("%*s", widths[i], cell)
		}
		fmt.Fprintln(w, strings.TrimRight(strings.Join(cells, gap), " "))
	}
}

// grouped writes 1234567, which is never negative, as 1,234,567.
func grouped[N int | int64](n N) string {
	if n < 1000 {
		return strconv.FormatInt(int64(n), 10)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return grouped(n) + " " + noun + "s"
}
