package tracefile

import (
	"bytes"
	"errors"
	"strings"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

var (
	errBrokenOTLP   = errors.New("the document that starts here is not valid OTLP/JSON")
	errUntypedValue = errors.New(`an attribute's value has no OTLP type, such as "stringValue" or "intValue"`)
)

// otlpRewriter copies OTLP/JSON, as people have it, to the strict form that pdata reads.
// On the way it leaves out what the filter does not keep, and finds a fault while its position is known.
type otlpRewriter struct {
	in   *jsonStream
	keep Filter
	out  []byte
	// label is the "key" or "name" of the object that was just closed.
	label []byte
}

// document rewrites the list of resource spans that comes next.
func (w *otlpRewriter) document() ([]byte, error) {
	w.out = append(w.out[:0], '{')
	if err := w.member(nil, fields["resourceSpans"]); err != nil {
		return nil, err
	}
	w.close('}')
	return bytes.Clone(w.out[:len(w.out)-1]), nil
}

// Every value is written with a comma after it, which close takes back from the last.
func (w *otlpRewriter) close(bracket byte) {
	w.out = append(bytes.TrimSuffix(w.out, []byte(",")), bracket, ',')
}

func (w *otlpRewriter) member(parent, f *field) error {
	w.out = append(append(append(w.out, '"'), f.name...), '"', ':')
	if !f.repeated {
		return w.value(f)
	}
	if w.in.PeekKind() != '[' {
		return w.in.unexpected(f.mustBe("an array"))
	}
	keep := w.filterFor(parent, f)
	w.out = append(w.out, '[')
	err := w.in.elements(func() error {
		start := len(w.out)
		err := w.value(f)
		if err == nil && keep != nil && !keep(string(w.label)) {
			w.out = w.out[:start]
		}
		return err
	})
	w.close(']')
	return err
}

func (w *otlpRewriter) filterFor(parent, f *field) func(string) bool {
	switch {
	case parent == nil || parent.name != "spans":
		return nil
	case f.name == "attributes":
		return w.keep.Attribute
	case f.name == "events":
		return w.keep.Event
	}
	return nil
}

func (w *otlpRewriter) value(f *field) error {
	kind := w.in.PeekKind()
	switch {
	case f.scalar == nil && kind == '{':
		return w.object(f)
	case f.scalar == nil && f.repeated:
		return w.in.unexpected(f.mustBe("an array of objects"))
	case f.scalar == nil:
		return w.in.unexpected(f.mustBe("an object"))
	case kind == '{' || kind == '[':
		return w.in.unexpected(f.mustBe(f.scalar.want))
	}
	v, err := w.in.ReadValue()
	if err != nil {
		return err
	}
	out, ok := f.scalar.rewrite(w.out, v)
	if !ok {
		return f.mustBe(f.scalar.want)
	}
	w.out = append(out, ',')
	return nil
}

func (w *otlpRewriter) object(parent *field) error {
	if err := w.in.enter(); err != nil {
		return err
	}
	w.out = append(w.out, '{')
	var label []byte
	var members, typedMembers int
	err := w.in.members(func(name []byte) error {
		members++
		f := lookUpField(name)
		if f == nil {
			return w.in.skip()
		}
		if strings.HasSuffix(f.name, "Value") {
			typedMembers++
		}
		start := len(w.out) + len(`"":`) + len(f.name)
		err := w.member(parent, f)
		if err == nil && (f.name == "key" || f.name == "name") {
			label = unquote(w.out[start : len(w.out)-1])
		}
		return err
	})
	// pdata would read such a value as empty, and a count in it as zero.
	if err == nil && parent.name == "value" && members > 0 && typedMembers == 0 {
		return errUntypedValue
	}
	w.label = label
	w.close('}')
	return err
}

func decodeOTLPJSON(text []byte) (ptrace.Traces, error) {
	traces, err := new(ptrace.JSONUnmarshaler).UnmarshalTraces(text)
	if err != nil {
		return traces, errBrokenOTLP
	}
	return traces, nil
}
