package tracefile

import (
	"bytes"
	"fmt"
)

// A position is a place in the decompressed, decoded file. Protobuf has no lines.
type position struct {
	line   int
	offset int64
}

func (p position) after(text []byte) position {
	return position{p.line + bytes.Count(text, []byte("\n")), p.offset + int64(len(text))}
}

func (p position) wrap(cause error) error { return &placedError{p, cause} }

type placedError struct {
	position
	cause error
}

func (e *placedError) Error() string {
	if e.line == 0 {
		return fmt.Sprintf("byte %d: %v", e.offset, e.cause)
	}
	return fmt.Sprintf("line %d (byte %d): %v", e.line, e.offset, e.cause)
}

func (e *placedError) Unwrap() error { return e.cause }
