package tracefile

import (
	"bytes"
	"errors"
	"fmt"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/genaiguard/genaiguard/cmd/genaiguard/internal/spanrow"
)

var (
	errUntypedValue = errors.New(`an attribute's value has no OTLP type, such as "stringValue" or "intValue"`)
	errNoRequest    = errors.New("its body is not one JSON object")
)

// otlpTranscoder hands OTLP/JSON to pdata as protobuf.
//
// pdata's own JSON reader refuses base64 ids, skips Grafana's spans without a word, has no limit on
// nesting, gives no position for a fault, and spends most of its time on prompts that nobody wants.
type otlpTranscoder struct {
	in                 *jsonStream
	attributes, events nameFilter
	out                []byte
	depth              int
	// unwanted is set for the rest of an attribute or event that is checked, and then left out.
	unwanted bool
}

// DecodeJSON reads the body of one OTLP/HTTP request.
func DecodeJSON(body []byte) (ptrace.Traces, error) {
	in := newJSONStream(bytes.NewReader(body), position{line: 1})
	t := otlpTranscoder{in: in}
	traces := ptrace.NewTraces()
	if in.PeekKind() != '{' {
		return traces, errNoRequest
	}
	err := in.enter()
	if err == nil {
		err = in.members(func(name []byte) (err error) {
			if fold(name) != "resourcespans" {
				return in.skip()
			}
			traces, err = t.document()
			return err
		})
	}
	if err != nil {
		return traces, in.locate(err)
	}
	if len(bytes.TrimSpace(body[in.InputOffset():])) > 0 {
		return traces, errNoRequest
	}
	return traces, nil
}

// isBareOTLPSpan is true for the spans of Phoenix's OTLP API, which come with no resource or scope.
func isBareOTLPSpan(row *spanrow.Row) bool {
	return row.Has("spanId", "startTimeUnixNano") && !row.Get("attributes").IsObject()
}

func decodeBareOTLPSpan(row *spanrow.Row) (ptrace.Traces, error) {
	traces, err := DecodeJSON(fmt.Appendf(nil, `{"resourceSpans":[{"scopeSpans":[{"spans":[%s]}]}]}`, row.JSON()))
	if placed, ok := errors.AsType[*placedError](err); ok {
		return traces, placed.cause // its position is not one in the file
	}
	return traces, err
}

// document reads the list of resource spans that comes next.
func (t *otlpTranscoder) document() (ptrace.Traces, error) {
	t.out = t.out[:0]
	if err := t.member(&resourceSpansField, nil); err != nil {
		return ptrace.Traces{}, err
	}
	return DecodeProtobuf(t.out)
}

func (t *otlpTranscoder) member(f *field, filter *nameFilter) error {
	switch {
	case !f.repeated:
		return t.value(f, nil)
	case t.in.PeekKind() != '[':
		return t.in.unexpected(f.mustBe("an array"))
	}
	return t.in.elements(func() error { return t.value(f, filter) })
}

func (t *otlpTranscoder) value(f *field, filter *nameFilter) error {
	kind := t.in.PeekKind()
	switch {
	case f.scalar != nil && (kind == '{' || kind == '['):
		return t.in.unexpected(f.mustBe(f.scalar.want))
	case f.scalar != nil:
		return t.scalar(f)
	case kind == '{':
		return t.object(f, filter)
	case f.repeated:
		return t.in.unexpected(f.mustBe("an array of objects"))
	default:
		return t.in.unexpected(f.mustBe("an object"))
	}
}

func (t *otlpTranscoder) scalar(f *field) error {
	v, err := t.in.ReadValue()
	if err != nil || t.unwanted && f.scalar == stringType && v.Kind() == '"' {
		return err
	}
	body := t.begin(f.number, f.scalar.wire)
	var ok bool
	if t.out, ok = f.scalar.encode(t.out, v); !ok {
		return f.mustBe(f.scalar.want)
	}
	if f.scalar.wire == protowire.BytesType {
		t.end(body)
	}
	return nil
}

// object asks the filter, if there is one, about the object's key or name.
func (t *otlpTranscoder) object(parent *field, filter *nameFilter) error {
	if err := t.in.enter(); err != nil {
		return err
	}
	if t.depth++; t.depth >= maxMessageDepth {
		return errTooDeep
	}
	start := len(t.out)
	body := t.begin(parent.number, protowire.BytesType)
	var hasKnown, hasUnknown bool
	err := t.in.members(func(name []byte) error {
		f := parent.message.lookUp(name)
		if f == nil {
			hasUnknown = true
			return t.in.skip()
		}
		hasKnown = true
		text := len(t.out) + protowire.SizeTag(f.number) + lengthBytes
		err := t.member(f, t.filterFor(parent.message, f))
		if err == nil && filter != nil && !t.unwanted && (f.name == "key" || f.name == "name") {
			t.unwanted = !filter.keeps(t.out[text:])
		}
		return err
	})
	t.depth--
	t.end(body)
	if filter != nil && t.unwanted {
		t.out, t.unwanted = t.out[:start], false
	}
	// Such a value would be read as empty, and a count in it as zero.
	if err == nil && parent.message == &anyValueMessage && hasUnknown && !hasKnown {
		return errUntypedValue
	}
	return err
}

func (t *otlpTranscoder) filterFor(parent *message, f *field) *nameFilter {
	switch {
	case parent != &spanMessage:
		return nil
	case f.message == &keyValueMessage:
		return &t.attributes
	case f.message == &eventMessage:
		return &t.events
	}
	return nil
}

// lengthBytes is the room left for a length that is not yet known. A varint may be longer than it need be.
const lengthBytes = 5

// begin writes a field's tag, and returns where its body starts.
func (t *otlpTranscoder) begin(number protowire.Number, wire protowire.Type) (body int) {
	t.out = protowire.AppendTag(t.out, number, wire)
	if wire == protowire.BytesType {
		t.out = append(t.out, 0, 0, 0, 0, 0)
	}
	return len(t.out)
}

func (t *otlpTranscoder) end(body int) {
	n := len(t.out) - body
	*(*[lengthBytes]byte)(t.out[body-lengthBytes:]) = [...]byte{
		byte(n) | 0x80, byte(n>>7) | 0x80, byte(n>>14) | 0x80, byte(n>>21) | 0x80, byte(n >> 28),
	}
}
