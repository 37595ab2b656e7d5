package tracefile

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"
)

// The console exporters of Go and Python print JSON among whatever else the program prints,
// even on the end of an unfinished line. A span is known by its first two members.
var (
	oneLineSpan  = regexp.MustCompile(`\{"Name":"(?:[^"\\\n]|\\.)*","SpanContext":\{`)
	indentedSpan = regexp.MustCompile(`\{[ \t\r]*\n(?:    "name": .*\n    "context"|\t"Name": .*\n\t"SpanContext"): \{`)
	// rewrittenSpan is a line that must not pass for the program's own.
	rewrittenSpan = regexp.MustCompile(`^\{.*"SpanContext":`)
	// pythonNumber matches a line's value that Python prints, and JSON does not have.
	pythonNumber = regexp.MustCompile(`^( +(?:"(?:[^"\\]|\\.)*": )?)(NaN|-?Infinity)(,?\s*)$`)
	// cutSpanStart matches the end of a file that stops before a span can be known.
	cutSpanStart = regexp.MustCompile(`(?:^|\n)\{(?:".*|\r?\n\s*".*\n?.*|\s*)$`)
)

// hasConsoleSpan is false where the spans have been put into a JSON array or envelope.
func hasConsoleSpan(head []byte) bool {
	at := oneLineSpan.FindIndex(head)
	if at == nil {
		at = indentedSpan.FindIndex(head)
	}
	if at == nil {
		return false
	}
	before := bytes.TrimSpace(head[:at[0]])
	return !bytes.HasSuffix(before, []byte("[")) && !bytes.HasSuffix(before, []byte(":"))
}

// consoleReader picks the spans out of a program's output.
type consoleReader struct {
	part *part
	// held is the lines that are, or may yet start, a span. It begins at heldAt.
	held   []byte
	heldAt position
	inSpan bool
	spans  int
}

// readConsole returns otherwise if the text has no span.
func readConsole(r io.Reader, otherwise *foreignError, p *part) error {
	c := consoleReader{part: p, heldAt: position{line: 1}}
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxDocumentBytes)
	lines.Split(scanWholeLines)
	for lines.Scan() && p.ctx.Err() == nil {
		// After a failed read the last line is cut, and the failure is the better explanation.
		if err := c.add(lines.Bytes()); err != nil && lines.Err() == nil {
			return err
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return c.heldAt.wrap(errTooLarge)
	case err != nil:
		return c.heldAt.wrap(err)
	case c.inSpan:
		return c.readHeld()
	case c.spans == 0:
		return otherwise
	case cutSpanStart.Match(c.held) && !bytes.HasSuffix(c.held, []byte("}")):
		return c.heldAt.wrap(errCutJSON)
	}
	c.passOver(len(c.held))
	return nil
}

// scanWholeLines keeps the line ends, so that positions stay true.
func scanWholeLines(data []byte, atEOF bool) (int, []byte, error) {
	n, _, err := bufio.ScanLines(data, atEOF)
	if n == 0 {
		return 0, nil, err
	}
	return n, data[:n], err
}

func (c *consoleReader) add(line []byte) error {
	if c.inSpan && (bytes.Contains(line, []byte("NaN")) || bytes.Contains(line, []byte("Infinity"))) {
		line = pythonNumber.ReplaceAll(line, []byte(`$1"$2"$3`))
	}
	lineStart := len(c.held)
	c.held = append(c.held, line...)
	if len(c.held) > maxDocumentBytes {
		return c.heldAt.wrap(errTooLarge)
	}
	if c.inSpan {
		if line[0] == '}' {
			return c.readHeld()
		}
		return nil
	}
	if at := oneLineSpan.FindIndex(line); at != nil {
		c.passOver(lineStart + at[0])
		return c.readHeld()
	}
	if rewrittenSpan.Match(line) {
		c.passOver(lineStart)
		return c.readHeld()
	}
	if at := indentedSpan.FindIndex(c.held); at != nil {
		c.passOver(at[0])
		c.inSpan = true
	} else if bytes.Count(c.held, []byte("\n")) > 2 {
		c.passOver(bytes.IndexByte(c.held, '\n') + 1)
	}
	return nil
}

// passOver drops the first n held bytes, which are no span.
func (c *consoleReader) passOver(n int) {
	for line := range bytes.Lines(c.held[:n]) {
		if len(bytes.TrimSpace(line)) > 0 {
			c.part.OtherLines++
		}
	}
	c.release(n)
}

func (c *consoleReader) release(n int) {
	c.heldAt = c.heldAt.after(c.held[:n])
	c.held = c.held[:copy(c.held, c.held[n:])]
}

func (c *consoleReader) readHeld() error {
	c.part.hasTraces = true
	err := readJSON(newJSONStream(bytes.NewReader(c.held), c.heldAt), Filter{}, c.part)
	if bytes.HasSuffix(c.held, []byte("\n")) && !c.inSpan {
		err = notCut(err)
	}
	c.release(len(c.held))
	c.inSpan = false
	c.spans++
	return err
}
