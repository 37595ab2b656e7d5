package genaiguardprocessor

// This file is the envelope of everything in storage: a version, a kind, fields
// that each begin with their length, and a checksum. A change to it or to the
// fields of a kind needs a new entryVersion, and a reader for the old.

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"iter"
	"slices"
	"time"
)

const entryVersion = 1

type entryKind byte

const (
	traceEntry     entryKind = 't'
	originEntry    entryKind = 'o'
	spanEntry      entryKind = 's'
	forgottenEntry entryKind = 'f'
)

var (
	errDamaged    = errors.New("its bytes are not as they were written")
	errNewerEntry = errors.New("the storage was written by a newer release of the processor")
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func encodeEntry(kind entryKind, fields ...[]byte) []byte {
	size := 2 + crc32.Size
	for _, field := range fields {
		size += binary.MaxVarintLen32 + len(field)
	}
	data := append(make([]byte, 0, size), entryVersion, byte(kind))
	for _, field := range fields {
		data = append(binary.AppendUvarint(data, uint64(len(field))), field...)
	}
	return binary.LittleEndian.AppendUint32(data, crc32.Checksum(data, castagnoli))
}

func wordField(w uint64) []byte { return binary.LittleEndian.AppendUint64(nil, w) }

func timeField(t time.Time) []byte { return wordField(uint64(t.UnixNano())) }

func boolField(b bool) []byte {
	if b {
		return []byte{1}
	}
	return nil
}

// entryReader returns an entry's fields in turn. After a fault it returns zeros.
type entryReader struct {
	kind entryKind
	rest []byte
	err  error
}

func openEntry(data []byte) (*entryReader, error) {
	end := len(data) - crc32.Size
	switch {
	case end < 2 || crc32.Checksum(data[:end], castagnoli) != binary.LittleEndian.Uint32(data[end:]):
		return nil, errDamaged
	case data[0] > entryVersion:
		return nil, errNewerEntry
	}
	return &entryReader{kind: entryKind(data[1]), rest: data[2:end]}, nil
}

func (r *entryReader) bytes() (field []byte) {
	length, n := binary.Uvarint(r.rest)
	if n <= 0 || length > uint64(len(r.rest)-n) {
		r.rest, r.err = nil, errDamaged
		return nil
	}
	field, r.rest = r.rest[n:][:length], r.rest[n:][length:]
	return field
}

// sized reads a field that must be of that size.
func (r *entryReader) sized(size int) []byte {
	field := r.bytes()
	if len(field) != size {
		r.err = errDamaged
		return make([]byte, size)
	}
	return field
}

// list reads a field that holds items of one size.
func (r *entryReader) list(size int) iter.Seq[[]byte] {
	field := r.bytes()
	if len(field)%size != 0 {
		field, r.err = nil, errDamaged
	}
	return slices.Chunk(field, size)
}

func (r *entryReader) word() uint64 { return binary.LittleEndian.Uint64(r.sized(8)) }

func (r *entryReader) bool() bool { return len(r.bytes()) > 0 }

func (r *entryReader) time() time.Time { return time.Unix(0, int64(r.word())) }
