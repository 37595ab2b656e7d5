package main

import (
	"errors"
	"hash/crc32"
	"io"
	"os"
)

var errChanged = errors.New("it changed while it was being read; copy it and fix the copy")

// rereadable makes each input remember its first reading, and returns inputs that give the same bytes
// again. A file is opened twice, and what a Collector appends between the readings is left out.
// A stream is copied to a temporary file, which release removes.
func rereadable(inputs []*input) (again []*input, release func()) {
	var spools []*os.File
	for _, in := range inputs {
		second := *in
		if in.isFile {
			in.open, second.open = openTwice(in.open)
		} else {
			in.open, second.open = openSpooled(in.open, &spools)
		}
		again = append(again, &second)
	}
	return again, func() {
		for _, spool := range spools {
			_, _ = spool.Close(), os.Remove(spool.Name()) // on Unix it is gone already
		}
	}
}

type readCloser struct {
	io.Reader
	close func() error
}

func (r readCloser) Close() error { return r.close() }

func openTwice(open opener) (first, second opener) {
	var before, after fingerprint
	first = func() (io.ReadCloser, error) {
		file, err := open()
		if err != nil {
			return nil, err
		}
		return readCloser{io.TeeReader(file, &before), file.Close}, nil
	}
	second = func() (io.ReadCloser, error) {
		file, err := open()
		if err != nil {
			return nil, err
		}
		verify := readerFunc(func([]byte) (int, error) {
			if after != before {
				return 0, errChanged
			}
			return 0, io.EOF
		})
		return readCloser{io.MultiReader(io.TeeReader(io.LimitReader(file, before.size), &after), verify), file.Close}, nil
	}
	return first, second
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

type fingerprint struct {
	size     int64
	checksum uint32
}

func (f *fingerprint) Write(p []byte) (int, error) {
	f.size += int64(len(p))
	f.checksum = crc32.Update(f.checksum, crc32.IEEETable, p)
	return len(p), nil
}

func openSpooled(open opener, spools *[]*os.File) (first, second opener) {
	var spool *os.File
	first = func() (io.ReadCloser, error) {
		var err error
		if spool, err = os.CreateTemp("", "genaiguard-"); err != nil {
			return nil, about("cannot keep a temporary copy in "+os.TempDir(), err)
		}
		*spools = append(*spools, spool)
		// Where an open file can be removed, not even a kill leaves the prompts behind.
		_ = os.Remove(spool.Name())
		stream, err := open()
		if err != nil {
			return nil, err
		}
		return readCloser{io.TeeReader(stream, spool), stream.Close}, nil
	}
	second = func() (io.ReadCloser, error) {
		_, err := spool.Seek(0, io.SeekStart)
		return io.NopCloser(spool), err
	}
	return first, second
}
