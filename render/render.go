// Package render draws a judged trace as text, for tests and for the command.
package render

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/genaiguard/genaiguard"
)

const (
	maxTextRunes = 80
	// maxIndent keeps the output of a very deep tree linear in its size.
	maxIndent = 24
	// maxLines is what anyone reads of one trace.
	maxLines = 400
)

// Text returns text from a span cut to a readable length, with every character
// that could drive a terminal written as an escape.
func Text(s string) string {
	var b strings.Builder
	count := 0
	for _, r := range s {
		if count++; count > maxTextRunes {
			return b.String() + "…"
		}
		if strconv.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

type line struct {
	depth        int
	label, notes string
	offends      bool
}

// Tree writes a trace's spans with their tokens. Offenders are marked, and runs
// of plain spans are folded into one line.
func Tree(w io.Writer, t genaiguard.TraceReport, colour bool) {
	lines, omitted := shorten(fold(t.Tree))
	width := 0
	for i := range lines {
		l := &lines[i]
		l.label = strings.Repeat("  ", min(l.depth, maxIndent)) + l.label
		if l.notes != "" {
			width = max(width, utf8.RuneCountInString(l.label))
		}
	}
	for _, l := range lines {
		text := strings.TrimRight(fmt.Sprintf("%-*s  %s", width, l.label, l.notes), " ")
		switch {
		case !l.offends:
			fmt.Fprintf(w, "  %s\n", text)
		case colour:
			fmt.Fprintf(w, "\x1b[31m✗ %s\x1b[0m\n", text)
		default:
			fmt.Fprintf(w, "✗ %s\n", text)
		}
	}
	if omitted > 0 {
		fmt.Fprintf(w, "  … %d more lines\n", omitted)
	}
}

// shorten keeps the first lines, and the first offenders among the rest.
func shorten(lines []line) (kept []line, omitted int) {
	for i, l := range lines {
		if i < maxLines/2 || len(kept) < maxLines && (l.offends || len(lines) <= maxLines) {
			kept = append(kept, l)
		}
	}
	return kept, len(lines) - len(kept)
}

// fold replaces each run of plain spans that have nothing of interest beneath them.
func fold(spans []genaiguard.SpanReport) (lines []line) {
	matters := make([]bool, len(spans))
	// Going backwards, depth is that of the last span that matters, whose
	// ancestors are the next spans that are less deep.
	for i, depth := len(spans)-1, 0; i >= 0; i-- {
		if s := spans[i]; s.GenAI || len(s.Broken) > 0 || s.Depth < depth {
			matters[i], depth = true, s.Depth
		}
	}
	for i := 0; i < len(spans); {
		s, run := spans[i], 1
		for !matters[i] && i+run < len(spans) && !matters[i+run] && spans[i+run].Depth >= s.Depth {
			run++
		}
		l := line{depth: s.Depth, label: cmp.Or(Text(s.Name), "(no name)"), notes: notes(s), offends: len(s.Broken) > 0 || s.Missing}
		if run > 1 {
			l.label = fmt.Sprintf("(%d plain spans, from %s)", run, l.label)
		}
		lines = append(lines, l)
		i += run
	}
	return lines
}

func notes(s genaiguard.SpanReport) string {
	var parts []string
	if s.Reported != (genaiguard.Usage{}) {
		tokens := Tokens(s.Reported)
		if s.Counted != s.Reported {
			tokens += ", counted as " + Tokens(s.Counted)
		}
		parts = append(parts, tokens)
	}
	// A call that came with a total only has a High.
	if none := (genaiguard.Usage{}); s.Missing || s.Call && s.Reported == none && s.High == none {
		parts = append(parts, "no usage")
	}
	if s.ToolCallID != "" {
		id := "id " + Text(s.ToolCallID)
		if len(s.Broken) == 0 {
			id += " (" + s.ToolCallVerdict + ")"
		}
		parts = append(parts, id)
	}
	for _, rule := range s.Broken {
		parts = append(parts, "← "+rule.String())
	}
	return strings.Join(parts, "  ")
}

// Tokens returns usage in the short form that trees use, with any cached and
// reasoning tokens beside the count that includes them.
func Tokens(u genaiguard.Usage) string {
	return fmt.Sprintf("%d in%s / %d out%s",
		u.InputTokens, details(detail{u.CacheReadTokens, "cache read"}, detail{u.CacheWriteTokens, "cache write"}),
		u.OutputTokens, details(detail{u.ReasoningTokens, "reasoning"}))
}

type detail struct {
	tokens int64
	name   string
}

func details(all ...detail) string {
	var shown []string
	for _, d := range all {
		if d.tokens != 0 {
			shown = append(shown, fmt.Sprint(d.tokens, " ", d.name))
		}
	}
	if shown == nil {
		return ""
	}
	return " (" + strings.Join(shown, ", ") + ")"
}
