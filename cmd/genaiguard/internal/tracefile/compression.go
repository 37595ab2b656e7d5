package tracefile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// A compression is known by the bytes at an offset of the file.
type compression struct {
	name     string
	magic    string
	offset   int
	maxRatio int64
	open     func(io.Reader) (io.Reader, error)
}

const zstdMagic = "\x28\xb5\x2f\xfd"

var compressions = []compression{
	{"gzip", "\x1f\x8b", 0, maxGzipRatio, func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) }},
	{"zstd", zstdMagic, 0, maxZstdRatio, openZstd},
	// pzstd starts with a frame to be skipped.
	{"zstd", "\x50\x2a\x4d\x18", 0, maxZstdRatio, openZstd},
	// The Collector's file exporter compresses each batch, and puts its length before it.
	{"zstd", zstdMagic, frameHeaderBytes, maxZstdRatio, func(r io.Reader) (io.Reader, error) { return openZstd(&unframer{r: r}) }},
}

// openZstd starts no goroutine, so the decoder needs no closing.
func openZstd(r io.Reader) (io.Reader, error) {
	return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindowBytes))
}

// decompress returns r itself if head, with which it starts, is not compressed.
func decompress(r io.Reader, head []byte) io.Reader {
	for _, c := range compressions {
		if !bytes.HasPrefix(head[min(c.offset, len(head)):], []byte(c.magic)) {
			continue
		}
		d := &decompressor{compression: c, packed: countingReader{r: r}}
		unpacked, err := c.open(&d.packed)
		if err != nil {
			return failingReader{d.explain(err)}
		}
		d.unpacked.r = unpacked
		return d
	}
	return r
}

// decompressor stops at a bomb.
type decompressor struct {
	compression
	packed, unpacked countingReader
}

func (d *decompressor) Read(p []byte) (int, error) {
	if d.unpacked.n > max(compressionGraceBytes, d.packed.n*d.maxRatio) {
		return 0, fmt.Errorf("the %s data expands more than the limit of %d times; if you trust the file, decompress it first", d.name, d.maxRatio)
	}
	n, err := d.unpacked.Read(p)
	return n, d.explain(err)
}

func (d *decompressor) explain(err error) error {
	_, fromDisk := errors.AsType[*fs.PathError](err)
	switch {
	case err == nil, fromDisk, errors.Is(err, io.EOF), errors.Is(err, ErrCut):
		return err
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("the %s data ends too soon; %w", d.name, ErrCut)
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return errZstdWindow
	}
	return fmt.Errorf("the %s data is damaged", d.name)
}

type countingReader struct {
	r io.Reader
	n int64
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	c.n += int64(n)
	return n, err
}

// unframer drops the length before each batch. What is left is one zstd stream.
type unframer struct {
	r    io.Reader
	left int64
}

var errCutFrame = fmt.Errorf("the zstd data ends in the middle of a batch; %w", ErrCut)

func (u *unframer) Read(p []byte) (int, error) {
	for u.left == 0 {
		var header [frameHeaderBytes]byte
		if _, err := io.ReadFull(u.r, header[:]); err != nil {
			return 0, cutOr(err, io.ErrUnexpectedEOF)
		}
		u.left = int64(binary.BigEndian.Uint32(header[:]))
	}
	n, err := io.ReadAtLeast(u.r, p[:min(int64(len(p)), u.left)], min(len(p), 1))
	u.left -= int64(n)
	return n, cutOr(err, io.EOF)
}

// cutOr tells of an early end in words that zstd cannot take for the end of a stream.
func cutOr(err, earlyEnd error) error {
	if errors.Is(err, earlyEnd) {
		return errCutFrame
	}
	return err
}
