package tracefile

import (
	"errors"
	"io"
	"io/fs"

	"github.com/klauspost/compress/gzip"
)

var errBrokenGzip = errors.New("the gzip data is damaged or cut short")

// gunzipper decompresses, and stops at a bomb.
type gunzipper struct {
	packed   countingReader
	unpacked countingReader
}

func gunzip(r io.Reader) (io.Reader, error) {
	g := &gunzipper{packed: countingReader{r: r}}
	zr, err := gzip.NewReader(&g.packed)
	if err != nil {
		return nil, errBrokenGzip
	}
	g.unpacked.r = zr
	return g, nil
}

func (g *gunzipper) Read(p []byte) (int, error) {
	if g.unpacked.n > max(gzipGraceBytes, g.packed.n*maxGzipRatio) {
		return 0, errGzipBomb
	}
	n, err := g.unpacked.Read(p)
	if _, fromDisk := errors.AsType[*fs.PathError](err); err == nil || fromDisk || errors.Is(err, io.EOF) {
		return n, err
	}
	return n, errBrokenGzip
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
