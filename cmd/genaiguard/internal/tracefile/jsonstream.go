package tracefile

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

var (
	errBrokenJSON = errors.New("invalid JSON, such as a stray or missing comma or quote, a comment, or a bare NaN")
	errCutJSON    = fmt.Errorf("the JSON ends in the middle of a document; %w", ErrCut)
)

// jsonStream is a JSON decoder that knows its line and keeps to the limits.
type jsonStream struct {
	*jsontext.Decoder
	text  meteredText
	start position
	// documentStart is where the last document ended.
	documentStart int64
	name          []byte
}

func newJSONStream(r io.Reader, start position) *jsonStream {
	s := &jsonStream{text: meteredText{r: r}, start: start}
	// An SDK that cuts a long value can cut a character in two.
	s.Decoder = jsontext.NewDecoder(&s.text, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	return s
}

// meteredText counts lines, and the bytes read since the last document ended.
type meteredText struct {
	r             io.Reader
	newlines      int
	documentBytes int
	err           error
}

func (m *meteredText) Read(p []byte) (int, error) {
	if m.documentBytes > maxDocumentBytes {
		m.err = errTooLarge
	}
	if m.err != nil {
		return 0, m.err
	}
	// After one long string the decoder asks for as much each time, and each position would cost that.
	n, err := m.r.Read(p[:min(len(p), bufferBytes)])
	m.newlines += bytes.Count(p[:n], []byte("\n"))
	m.documentBytes += n
	if !errors.Is(err, io.EOF) {
		m.err = err
	}
	return n, err
}

// endDocument returns the document's size.
func (s *jsonStream) endDocument() int64 {
	size := s.InputOffset() - s.documentStart
	s.documentStart, s.text.documentBytes = s.InputOffset(), 0
	return size
}

// here is the position of the last byte that was decoded.
func (s *jsonStream) here() position { return s.positionOf(max(s.InputOffset()-1, 0)) }

// startOf is the position of the value that was just read.
func (s *jsonStream) startOf(value jsontext.Value) position {
	end := s.positionOf(s.InputOffset())
	return position{end.line - bytes.Count(value, []byte("\n")), end.offset - int64(len(value))}
}

// positionOf works for an offset in the last token or after it.
func (s *jsonStream) positionOf(offset int64) position {
	unread := s.UnreadBuffer()
	after := unread[min(max(offset-s.InputOffset(), 0), int64(len(unread))):]
	return position{line: s.start.line + s.text.newlines - bytes.Count(after, []byte("\n")), offset: s.start.offset + offset}
}

// locate gives err its position, and replaces the decoder's messages, which quote the text.
func (s *jsonStream) locate(err error) error {
	syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
	_, isPlaced := errors.AsType[*placedError](err)
	switch {
	case isPlaced:
		return err
	case s.text.err != nil:
		return s.here().wrap(s.text.err)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return s.positionOf(s.InputOffset() + int64(len(s.UnreadBuffer()))).wrap(errCutJSON)
	case isSyntax:
		return s.positionOf(syntax.ByteOffset).wrap(errBrokenJSON)
	default:
		return s.here().wrap(err)
	}
}

// notCut is for the error of a stretch that more text follows: a document that is open at its end is broken.
func notCut(err error) error {
	if placed, ok := errors.AsType[*placedError](err); ok && errors.Is(err, errCutJSON) {
		return placed.wrap(errBrokenJSON)
	}
	return err
}

// enter reads the bracket that opens an object or array.
func (s *jsonStream) enter() error {
	if _, err := s.ReadToken(); err != nil {
		return err
	}
	if s.StackDepth() > maxJSONDepth {
		return errTooDeep
	}
	return nil
}

// elements calls each before every element of the array that comes next.
func (s *jsonStream) elements(each func() error) error {
	if err := s.enter(); err != nil {
		return err
	}
	for s.PeekKind() != ']' {
		if err := each(); err != nil {
			return err
		}
	}
	_, err := s.ReadToken()
	return err
}

// members calls each before every value of the object just entered. A null is an absent member.
// The name is valid until each reads on.
func (s *jsonStream) members(each func(name []byte) error) error {
	for s.PeekKind() != '}' {
		quoted, err := s.ReadValue()
		if err != nil {
			return err
		}
		s.name = append(s.name[:0], unquote(quoted)...)
		if s.PeekKind() == 'n' {
			err = s.skip()
		} else {
			err = each(s.name)
		}
		if err != nil {
			return err
		}
	}
	_, err := s.ReadToken()
	return err
}

func (s *jsonStream) skip() error {
	for depth := s.StackDepth(); ; {
		if err := s.enter(); err != nil || s.StackDepth() == depth {
			return err
		}
	}
}

// unexpected reads the token that is of the wrong kind, so that the position is its own.
// A syntax error there is the better explanation.
func (s *jsonStream) unexpected(cause error) error {
	if _, err := s.ReadToken(); err != nil {
		return err
	}
	return cause
}

// unquote returns the text of a valid JSON string, and any other value as it is.
func unquote(v jsontext.Value) []byte {
	if v[0] != '"' {
		return v
	}
	if bytes.IndexByte(v, '\\') < 0 {
		return v[1 : len(v)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, v) // it fails only on invalid UTF-8, which it replaces
	return text
}
