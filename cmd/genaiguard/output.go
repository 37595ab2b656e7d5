package main

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/genaiguard/genaiguard/cmd/genaiguard/internal/tracefile"
)

// output is where traces or a report go. A file appears whole or not at all.
type output struct {
	name   string
	colour bool
	buffer *bufio.Writer
	zip    *gzip.Writer
	file   *os.File // nil for standard output
	// target is the path that file is renamed to, unless it is a device or a pipe.
	target string
}

// openOutput opens what fix's --output names.
func openOutput(path string, inputs []*input, c console) (*output, error) {
	switch {
	case path == "":
		return nil, errors.New("--output is empty: name a file, or - for standard output")
	case path != "-":
		return fileOutput(path, inputs)
	case isTerminal(c.out):
		return nil, errors.New("the output would go to the terminal: name a file with --output, or redirect it")
	}
	o := standardOutput(c)
	return o, refuseInput(o.name, infoOf(c.out), inputs)
}

const outputBufferBytes = 256 << 10

func standardOutput(c console) *output {
	return &output{name: "standard output", buffer: bufio.NewWriterSize(c.out, outputBufferBytes), colour: wantsColour(c.out)}
}

func fileOutput(path string, inputs []*input) (*output, error) {
	existing, err := os.Stat(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, about(path, err)
	}
	if err := refuseInput(path, existing, inputs); err != nil {
		return nil, err
	}
	o := &output{name: path}
	if err := o.create(existing); err != nil {
		return nil, about(path, err)
	}
	var w io.Writer = o.file
	if strings.EqualFold(filepath.Ext(path), ".gz") {
		o.zip = gzip.NewWriter(w)
		w = o.zip
	}
	o.buffer = bufio.NewWriterSize(w, outputBufferBytes)
	return o, nil
}

// traceWriter goes by the file's name where no format is given.
func traceWriter(format, path string) func(io.Writer, ptrace.Traces) error {
	extension := filepath.Ext(strings.TrimSuffix(strings.ToLower(path), ".gz"))
	if format == "protobuf" || format == "" && slices.Contains([]string{".pb", ".binpb", ".protobuf"}, extension) {
		return tracefile.WriteProtobuf
	}
	return tracefile.WriteJSON
}

// refuseInput compares files, not names, so it sees through links of both kinds.
func refuseInput(name string, info fs.FileInfo, inputs []*input) error {
	for _, in := range inputs {
		if info != nil && info.Mode().IsRegular() && os.SameFile(info, in.info) {
			return fmt.Errorf("%s is also an input (%s), and fix never writes over one: choose another file", name, in.name)
		}
	}
	return nil
}

func (o *output) create(existing fs.FileInfo) (err error) {
	target, mode := o.name, fs.FileMode(0o666)
	if existing != nil {
		if !existing.Mode().IsRegular() {
			o.file, err = os.OpenFile(o.name, os.O_WRONLY, 0)
			return err
		}
		mode = existing.Mode().Perm()
		if target, err = filepath.EvalSymlinks(o.name); err != nil {
			return err
		}
	}
	// It is hidden, so that a check of the folder passes it by.
	temporary := filepath.Join(filepath.Dir(target), ".genaiguard-"+rand.Text())
	o.file, err = os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	o.target = target
	return err
}

func (o *output) Write(p []byte) (int, error) {
	n, err := o.buffer.Write(p)
	if err != nil {
		return n, about(o.name, err)
	}
	return n, nil
}

func (o *output) commit() error {
	err := o.buffer.Flush()
	if err == nil && o.zip != nil {
		err = o.zip.Close()
	}
	if err == nil && o.file != nil {
		err = o.file.Close()
	}
	if err == nil && o.target != "" {
		err = os.Rename(o.file.Name(), o.target)
	}
	if err != nil {
		return about(o.name, err)
	}
	o.file = nil
	return nil
}

// discard does nothing after a commit.
func (o *output) discard() {
	if o.file == nil {
		return
	}
	_ = o.file.Close() // what it holds is not wanted
	if o.target != "" {
		_ = os.Remove(o.file.Name())
	}
}
