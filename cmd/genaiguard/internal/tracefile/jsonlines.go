package tracefile

import (
	"bytes"
	"io"
	"sync"
)

// maxPartBytes is how far the end of a line is looked for. Past it the rest is read as one stream.
const maxPartBytes = 32 << 20

var partBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// splitJSON cuts JSON text between top-level objects, so that JSON lines are decoded on every core.
func splitJSON(r io.Reader, keep Filter, start func(partReader) bool) {
	at := position{line: 1}
	text := partBuffers.Get().(*bytes.Buffer)
	for {
		_, err := io.CopyN(text, r, int64(max(partBytes, text.Len())))
		if err != nil || text.Len() > maxPartBytes {
			rest := r
			if err != nil {
				rest = failingReader{err}
			}
			start(jsonPart(text, rest, at, keep))
			return
		}
		cut := lastBoundary(text.Bytes())
		if cut == 0 {
			continue
		}
		next := partBuffers.Get().(*bytes.Buffer)
		next.Write(text.Bytes()[cut:])
		text.Truncate(cut)
		after := at.after(text.Bytes())
		read := jsonPart(text, failingReader{io.EOF}, at, keep)
		if !start(func(p *part) error { return notCut(read(p)) }) {
			return
		}
		text, at = next, after
	}
}

func jsonPart(text *bytes.Buffer, rest io.Reader, at position, keep Filter) partReader {
	return func(p *part) error {
		err := readJSON(newJSONStream(io.MultiReader(text, rest), at), keep, p)
		text.Reset()
		partBuffers.Put(text)
		return err
	}
}

// lastBoundary returns the start of the last line that opens an object just after one has closed, or 0.
// In valid JSON that is always at the top level: a string holds no newline, and elements have commas between them.
func lastBoundary(text []byte) int {
	for {
		i := bytes.LastIndexByte(text, '\n')
		if i < 0 {
			return 0
		}
		opens := bytes.HasPrefix(text[i+1:], []byte("{"))
		if text = bytes.TrimRight(text[:i], " \t\r\n"); opens && bytes.HasSuffix(text, []byte("}")) {
			return i + 1
		}
	}
}

// failingReader keeps an error in its place, after the text that came before it.
type failingReader struct{ err error }

func (r failingReader) Read([]byte) (int, error) { return 0, r.err }
