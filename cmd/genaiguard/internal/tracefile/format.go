package tracefile

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var (
	errEmpty   = errors.New("the input is empty")
	errUnknown = errors.New(`not a trace format that genaiguard reads; expected OTLP ("resourceSpans", or protobuf), ` +
		`a Tempo download ("batches") or a Jaeger download ("data")`)
)

const (
	bufferBytes = 64 << 10
	headBytes   = 4 << 10
)

// splitFile tells the format from the first bytes, whatever the file is called, and starts each of
// its parts in order, for as long as start returns true.
func splitFile(r io.Reader, keep Filter, start func(partReader) bool) {
	in, head, err := peek(r)
	if err == nil && bytes.HasPrefix(head, []byte("\x1f\x8b")) {
		if r, err = gunzip(in); err == nil {
			in, head, err = peek(r)
		}
	}
	switch {
	case err != nil:
		start(func(*part) error { return position{}.wrap(err) })
	case isProtobuf(head):
		start(func(p *part) error { return readProtobuf(in, readFieldHeader, p) })
	case isFramedProtobuf(head):
		start(func(p *part) error { return readProtobuf(in, readFrameHeader, p) })
	default:
		splitJSON(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), keep, start)
	}
}

func peek(r io.Reader) (*bufio.Reader, []byte, error) {
	in := bufio.NewReaderSize(r, bufferBytes)
	head, err := in.Peek(headBytes)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return in, head, err
}

// The tag that opens OTLP protobuf is also a newline, which may open JSON.
// But the tags that follow it are control characters, which JSON forbids.
func isProtobuf(head []byte) bool {
	return len(head) > 0 && head[0] == resourceSpansTag &&
		slices.ContainsFunc(head, func(b byte) bool { return b < ' ' && b != '\t' && b != '\n' && b != '\r' })
}

// The Collector's file exporter puts a big-endian length before each message.
func isFramedProtobuf(head []byte) bool {
	return len(head) > frameHeaderBytes && head[0] < '\t' && head[frameHeaderBytes] == resourceSpansTag
}
