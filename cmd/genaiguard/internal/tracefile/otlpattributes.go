package tracefile

import (
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/xpdata"
)

// attributeLists is the memory in which lists of attributes are read, so that each
// map is made once, at its size.
type attributeLists struct {
	// pairs has the attributes so far of each list that is open, up to used.
	pairs []*pair
	used  int
	// keys is by their quoted text, as a file repeats a few.
	keys    map[string]key
	builder xpdata.MapBuilder
}

type key struct {
	text string
	// wanted says that the filter keeps it on a span.
	wanted bool
}

// pair is an attribute that is being read. Its value may come before its key.
type pair struct {
	key    string
	value  pcommon.Value
	onSpan bool
}

var pairMessage = messageOf(
	field[*pair]{"key", readKey},
	object("value", valueMessage, func(p *pair) pcommon.Value { return p.value }),
)

var valueMessage = &message[pcommon.Value]{isOneOf: true}

// A value contains itself, which no initialiser can say.
func init() {
	array := messageOf(objects("values", valueMessage, pcommon.Slice.AppendEmpty))
	list := messageOf(attributes("values", false, func(m pcommon.Map) pcommon.Map { return m }))
	valueMessage.fields = []field[pcommon.Value]{
		text("stringValue", pcommon.Value.SetStr),
		one("intValue", intType, pcommon.Value.SetInt),
		one("boolValue", boolType, pcommon.Value.SetBool),
		one("doubleValue", doubleType, pcommon.Value.SetDouble),
		object("arrayValue", array, pcommon.Value.SetEmptySlice),
		object("kvlistValue", list, pcommon.Value.SetEmptyMap),
		one("bytesValue", bytesType, func(v pcommon.Value, data []byte) { v.SetEmptyBytes().FromRaw(data) }),
	}
}

func readKey(d *otlpDecoder, p *pair) error {
	quoted, err := d.quoted("key")
	if err != nil {
		return err
	}
	k, known := d.keys[string(quoted)]
	if !known {
		const maxKeys = 1024
		if d.keys == nil || len(d.keys) >= maxKeys {
			d.keys = map[string]key{}
		}
		k.text = d.textOf(quoted)
		k.wanted = d.keep.Attribute == nil || d.keep.Attribute(k.text)
		d.keys[string(quoted)] = k
	}
	p.key, d.unwanted = k.text, d.unwanted || p.onSpan && !k.wanted
	return nil
}

// attributes makes a field that is a list of attributes. Only a span's are filtered.
func attributes[T any](name string, onSpan bool, mapOf func(T) pcommon.Map) field[T] {
	return field[T]{name, func(d *otlpDecoder, into T) error { return d.attributes(name, onSpan, mapOf(into)) }}
}

func (d *otlpDecoder) attributes(name string, onSpan bool, into pcommon.Map) error {
	if into.Len() > 0 {
		return mustBe(name, "given once")
	}
	first, wasUnwanted := d.used, d.unwanted
	err := d.array(name, func() error {
		p := d.newPair(onSpan)
		err := pairMessage.read(d, name, arrayOfObjects, p)
		if d.unwanted {
			d.used, d.unwanted = d.used-1, wasUnwanted
		}
		return err
	})
	d.builder.EnsureCapacity(d.used - first)
	for _, p := range d.pairs[first:d.used] {
		p.value.MoveTo(d.builder.AppendEmpty(p.key))
	}
	d.builder.UnsafeIntoMap(into) // a key that comes twice stays twice, as it does in protobuf
	d.used = first
	return err
}

func (l *attributeLists) newPair(onSpan bool) *pair {
	if l.used++; l.used > len(l.pairs) {
		l.pairs = append(l.pairs, &pair{value: pcommon.NewValueEmpty()})
	}
	p := l.pairs[l.used-1]
	p.key, p.onSpan = "", onSpan
	_ = p.value.FromRaw(nil) // it may be left from an unwanted attribute, and nil cannot fail
	return p
}
