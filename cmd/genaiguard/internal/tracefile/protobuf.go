package tracefile

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

const (
	resourceSpansTag = 0x0a // field 1, length-delimited: the only field of a trace message
	frameHeaderBytes = 4
)

var (
	errBrokenProtobuf = errors.New("not OTLP trace protobuf: it is damaged, holds another signal, or is nested too deeply")
	errCutProtobuf    = fmt.Errorf("the protobuf ends in the middle of a record; %w", ErrCut)
)

// A headerReader finds the next record from its first bytes: after skip bytes come size bytes of message.
type headerReader func(head []byte) (skip int, size uint64, err error)

// readFieldHeader takes each resourceSpans field as a message of its own, so a file of any size streams.
func readFieldHeader(head []byte) (int, uint64, error) {
	length, n := binary.Uvarint(head[1:])
	switch {
	case head[0] != resourceSpansTag || n < 0:
		return 0, 0, errBrokenProtobuf
	case n == 0:
		return 0, 0, errCutProtobuf
	}
	return 0, uint64(1+n) + min(length, maxDocumentBytes), nil
}

func readFrameHeader(head []byte) (int, uint64, error) {
	if len(head) < frameHeaderBytes {
		return 0, 0, errCutProtobuf
	}
	return frameHeaderBytes, uint64(binary.BigEndian.Uint32(head)), nil
}

func readProtobuf(in *bufio.Reader, header headerReader, p *part) error {
	var record bytes.Buffer
	for at := (position{}); ; {
		size, err := readRecord(in, header, &record)
		if errors.Is(err, io.EOF) {
			return nil
		}
		var traces ptrace.Traces
		if err == nil {
			traces, err = DecodeProtobuf(record.Bytes())
		}
		if err == nil {
			err = p.add(traces, size)
		}
		if err != nil {
			return at.wrap(err)
		}
		at.offset += size
		p.HasWholeRecord = true
	}
}

// readRecord leaves the next message in record, and returns the bytes that it took in the file.
func readRecord(in *bufio.Reader, header headerReader, record *bytes.Buffer) (int64, error) {
	head, err := in.Peek(1 + binary.MaxVarintLen64)
	if len(head) == 0 || err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	}
	skip, size, err := header(head)
	if err != nil {
		return 0, err
	}
	if size > maxDocumentBytes {
		return 0, errTooLarge
	}
	record.Reset()
	n, err := io.CopyN(record, in, int64(skip)+int64(size))
	if errors.Is(err, io.EOF) {
		return 0, errCutProtobuf
	}
	record.Next(skip)
	return n, err
}

// DecodeProtobuf reads one OTLP message.
func DecodeProtobuf(message []byte) (ptrace.Traces, error) {
	traces, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(message)
	if err != nil {
		return traces, errBrokenProtobuf
	}
	return traces, nil
}
