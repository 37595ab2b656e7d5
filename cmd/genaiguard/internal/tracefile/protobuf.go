package tracefile

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

const (
	resourceSpansTag = 0x0a // field 1, length-delimited: the only field of a trace message
	frameHeaderBytes = 4
)

var (
	errBrokenProtobuf = errors.New("not OTLP trace protobuf: it is damaged, holds another signal, or nests deeper than the limit of 100 messages")
	errCutProtobuf    = errors.New("the protobuf ends in the middle of a record; the file is cut short")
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

func splitProtobuf(in *bufio.Reader, header headerReader, emit func(document) error) error {
	for at := (position{}); ; {
		message, size, err := readRecord(in, header)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return at.wrap(err)
		}
		if err := emit(document{at: at, size: size, decode: func() (ptrace.Traces, error) { return decodeProtobuf(message) }}); err != nil {
			return err
		}
		at.offset += int64(size)
	}
}

func readRecord(in *bufio.Reader, header headerReader) (message []byte, recordSize int, err error) {
	head, err := in.Peek(1 + binary.MaxVarintLen64)
	if len(head) == 0 || err != nil && !errors.Is(err, io.EOF) {
		return nil, 0, err
	}
	skip, size, err := header(head)
	if err != nil {
		return nil, 0, err
	}
	if size > maxDocumentBytes {
		return nil, 0, errTooLarge
	}
	// The buffer grows with what arrives, as a damaged header may claim any size.
	recordSize = skip + int(size)
	record := bytes.NewBuffer(make([]byte, 0, min(recordSize, batchBytes)+bytes.MinRead))
	if _, err := io.CopyN(record, in, int64(recordSize)); errors.Is(err, io.EOF) {
		return nil, 0, errCutProtobuf
	} else if err != nil {
		return nil, 0, err
	}
	return record.Bytes()[skip:], recordSize, nil
}

func decodeProtobuf(message []byte) (ptrace.Traces, error) {
	traces, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(message)
	if err != nil {
		return traces, errBrokenProtobuf
	}
	return traces, nil
}
