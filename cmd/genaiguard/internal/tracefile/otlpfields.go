package tracefile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/genaiguard/genaiguard/cmd/genaiguard/internal/spanrow"
)

var errUntypedValue = errors.New(`an attribute's value has no OTLP type, such as "stringValue" or "intValue"`)

// A message of OTLP's trace.proto, which is read into a T.
type message[T any] struct {
	// fields has the commonest first.
	fields []field[T]
	// isOneOf says that an object with none of the fields is an error, unless it is empty.
	isOneOf bool
}

type field[T any] struct {
	name string
	read func(d *otlpDecoder, into T) error
}

func messageOf[T any](fields ...field[T]) *message[T] { return &message[T]{fields: fields} }

// lookUp takes traceId, trace_id and TraceID for one name. It returns nil for a field that OTLP does not have.
func (m *message[T]) lookUp(quoted jsontext.Value) *field[T] {
	for i := range m.fields {
		if m.fields[i].name == string(quoted[1:len(quoted)-1]) {
			return &m.fields[i]
		}
	}
	folded := fold(unquote(quoted))
	if i := slices.IndexFunc(m.fields, func(f field[T]) bool { return strings.EqualFold(f.name, folded) }); i >= 0 {
		return &m.fields[i]
	}
	return nil
}

func fold(name []byte) string { return spanrow.Fold(string(name)) }

// read reads the object that comes next. Name and want are for the error if it is none.
func (m *message[T]) read(d *otlpDecoder, name, want string, into T) error {
	if d.in.PeekKind() != '{' {
		return d.in.unexpected(mustBe(name, want))
	}
	if err := d.in.enter(); err != nil {
		return err
	}
	if d.depth++; d.depth >= maxMessageDepth {
		return errTooDeep
	}
	var hasKnown, hasUnknown bool
	// This is jsonStream.members without the copy of each name, and runs for every value in a file.
	for d.in.PeekKind() != '}' {
		quoted, err := d.in.ReadValue()
		if err != nil {
			return err
		}
		switch f := m.lookUp(quoted); {
		case d.in.PeekKind() == 'n':
			err = d.in.skip()
		case f == nil:
			hasUnknown, err = true, d.in.skip()
		default:
			hasKnown, err = true, f.read(d, into)
		}
		if err != nil {
			return err
		}
	}
	d.depth--
	_, err := d.in.ReadToken()
	// Such a value would be read as empty, and a count in it as zero.
	if err == nil && m.isOneOf && hasUnknown && !hasKnown {
		return errUntypedValue
	}
	return err
}

func mustBe(name, want string) error { return fmt.Errorf("%q must be %s", name, want) }

func (d *otlpDecoder) scalar(name, want string) (jsontext.Value, error) {
	if kind := d.in.PeekKind(); kind == '{' || kind == '[' {
		return nil, d.in.unexpected(mustBe(name, want))
	}
	return d.in.ReadValue()
}

// quoted returns a string as the file has it.
func (d *otlpDecoder) quoted(name string) (jsontext.Value, error) {
	if d.in.PeekKind() != '"' {
		return nil, d.in.unexpected(mustBe(name, "a string"))
	}
	return d.in.ReadValue()
}

func (d *otlpDecoder) textOf(quoted jsontext.Value) string {
	d.unquoted, _ = jsontext.AppendUnquote(d.unquoted[:0], quoted) // it fails only on invalid UTF-8, which it replaces
	return string(d.unquoted)
}

func (d *otlpDecoder) array(name string, each func() error) error {
	if d.in.PeekKind() != '[' {
		return d.in.unexpected(mustBe(name, "an array"))
	}
	return d.in.elements(each)
}

// The functions below make the fields of a message.

func text[T any](name string, set func(T, string)) field[T] {
	return field[T]{name, func(d *otlpDecoder, into T) error {
		quoted, err := d.quoted(name)
		if err == nil && !d.unwanted {
			set(into, d.textOf(quoted))
		}
		return err
	}}
}

func one[T, V any](name string, s scalar[V], set func(T, V)) field[T] {
	return field[T]{name, func(d *otlpDecoder, into T) error {
		raw, err := d.scalar(name, s.want)
		if err != nil {
			return err
		}
		value, ok := s.parse(raw)
		if !ok {
			return mustBe(name, s.want)
		}
		set(into, value)
		return nil
	}}
}

func object[T, U any](name string, m *message[U], part func(T) U) field[T] {
	return field[T]{name, func(d *otlpDecoder, into T) error { return m.read(d, name, "an object", part(into)) }}
}

const arrayOfObjects = "an array of objects"

func objects[T, U any](name string, m *message[U], appendEmpty func(T) U) field[T] {
	return repeated(field[T]{name, func(d *otlpDecoder, into T) error { return m.read(d, name, arrayOfObjects, appendEmpty(into)) }})
}

func repeated[T any](element field[T]) field[T] {
	return field[T]{element.name, func(d *otlpDecoder, into T) error {
		return d.array(element.name, func() error { return element.read(d, into) })
	}}
}
