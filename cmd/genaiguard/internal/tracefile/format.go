package tracefile

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"regexp"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	bufferBytes = 64 << 10
	headBytes   = 4 << 10
)

// jsonStart is stricter than JSON, so that a log line such as "[INFO] ready" is text.
var jsonStart = regexp.MustCompile(`^\s*(\{\s*("|\}|$)|\[\s*([\[{\]]|$)|$)`)

// splitFile tells the format from the first bytes, whatever the file is called, and starts each of
// its parts in order, for as long as start returns true.
func splitFile(r io.Reader, keep Filter, start func(partReader) bool) {
	in, head := peek(decompress(peek(r, headBytes)), headBytes)
	switch {
	case isProtobuf(head):
		start(func(p *part) error { return readProtobuf(in, readFieldHeader, p) })
	case isFramedProtobuf(head):
		start(func(p *part) error { return readProtobuf(in, readFrameHeader, p) })
	default:
		splitText(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), keep, start)
	}
}

func splitText(r io.Reader, keep Filter, start func(partReader) bool) {
	in, head := peek(r, bufferBytes)
	if jsonStart.Match(head) && !hasConsoleSpan(head) {
		splitJSON(in, keep, start)
		return
	}
	if err := signedAs(binarySignatures, head); err != nil {
		start(func(*part) error { return err })
		return
	}
	otherwise := cmp.Or(signedAs(textSignatures, head), errOtherText)
	start(func(p *part) error { return readConsole(in, otherwise, p) })
}

// peek returns the first bytes of r, and a reader that still starts with them. An error keeps its place after them.
func peek(r io.Reader, size int) (*bufio.Reader, []byte) {
	var head bytes.Buffer
	if _, err := io.CopyN(&head, r, int64(size)); err != nil {
		r = failingReader{err}
	}
	return bufio.NewReaderSize(io.MultiReader(bytes.NewReader(head.Bytes()), r), bufferBytes), head.Bytes()
}

// The tag that opens OTLP protobuf is also a newline, which may open text. But the tags that
// follow it are control characters, of which text has only white space and the escape of colours.
func isProtobuf(head []byte) bool {
	return len(head) > 0 && head[0] == resourceSpansTag &&
		slices.ContainsFunc(head, func(b byte) bool { return b < ' ' && b != '\t' && b != '\n' && b != '\r' && b != '\x1b' })
}

// The Collector's file exporter puts a big-endian length before each message.
func isFramedProtobuf(head []byte) bool {
	return len(head) > frameHeaderBytes && head[0] < '\t' && head[frameHeaderBytes] == resourceSpansTag
}
