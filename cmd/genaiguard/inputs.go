package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

type opener func() (io.ReadCloser, error)

// An input is a file or a stream of traces.
type input struct {
	name string
	// info is nil for a stream that is no file.
	info fs.FileInfo
	open opener
	// isFile says that it can be opened again, and has a size.
	isFile bool
	// inFolder says that nobody named it, so it need not be a trace file.
	inFolder bool
}

// traceExtensions picks files in a folder. A file that is named outright is read whatever it is called.
var traceExtensions = []string{"json", "jsonl", "ndjson", "otlp", "pb", "binpb", "protobuf", "gz", "zst", "zstd"}

func findInputs(args []string, c console) ([]*input, error) {
	if len(args) == 0 {
		if isTerminal(c.in) {
			return nil, errors.New("name a trace file or a folder, or pipe traces in")
		}
		args = []string{"-"}
	}
	var inputs []*input
	for i, arg := range args {
		if arg == "-" {
			if !slices.Contains(args[:i], "-") {
				inputs = append(inputs, standardInput(c.in))
			}
			continue
		}
		info, err := os.Stat(arg)
		if err != nil {
			return nil, about(arg, err)
		}
		found := []*input{fileInput(arg, info)}
		if info.IsDir() {
			if found, err = folderInputs(arg, c); err != nil {
				return nil, err
			}
		}
		inputs = append(inputs, found...)
	}
	return inputs, nil
}

func standardInput(r io.Reader) *input {
	return &input{name: "standard input", info: infoOf(r), open: func() (io.ReadCloser, error) { return io.NopCloser(r), nil }}
}

// infoOf returns nil for a stream that is no file.
func infoOf[Stream any](stream Stream) fs.FileInfo {
	if file, ok := any(stream).(*os.File); ok {
		if info, err := file.Stat(); err == nil {
			return info
		}
	}
	return nil
}

func fileInput(path string, info fs.FileInfo) *input {
	return &input{name: path, info: info, isFile: info.Mode().IsRegular(), open: func() (io.ReadCloser, error) { return os.Open(path) }}
}

func folderInputs(folder string, c console) ([]*input, error) {
	var inputs []*input
	var skipped []string
	// The separator makes the walk enter a folder that is itself a link.
	root := folder + string(filepath.Separator)
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		hidden := path != root && strings.HasPrefix(filepath.Base(path), ".")
		switch {
		case hidden && entry.IsDir():
			return fs.SkipDir
		case err != nil:
			return about(path, err)
		case hidden || entry.IsDir():
			return nil
		case !hasTraceExtension(entry.Name()):
			skipped = append(skipped, path)
			return nil
		}
		info, err := os.Stat(path)
		if err != nil {
			return about(path, err)
		}
		if !info.Mode().IsRegular() {
			skipped = append(skipped, path)
			return nil
		}
		in := fileInput(path, info)
		in.inFolder = true
		inputs = append(inputs, in)
		return nil
	})
	switch {
	case err != nil:
		return nil, err
	case len(inputs) == 0:
		return nil, fmt.Errorf("%s: the folder has no trace file (.%s); name any other file outright", folder, strings.Join(traceExtensions, ", ."))
	case len(skipped) > 0:
		c.notef("skipped %s not named like a trace file, such as %s", plural(len(skipped), "file"), skipped[0])
	}
	return inputs, nil
}

// hasTraceExtension also accepts a rotated file, such as traces.json.1.
func hasTraceExtension(name string) bool {
	return slices.ContainsFunc(strings.Split(strings.ToLower(name), ".")[1:], func(extension string) bool {
		return slices.Contains(traceExtensions, extension)
	})
}

// about puts a file's name before an error, in place of the system call and path that it may have.
func about(name string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("%s: %w", name, err)
}
