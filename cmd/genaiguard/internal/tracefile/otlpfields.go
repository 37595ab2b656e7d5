package tracefile

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A field of OTLP/JSON. No name has two types in the trace messages, so one table serves them all.
type field struct {
	name     string
	repeated bool
	scalar   *scalar // nil for an object
}

// A scalar is a type of value, with its description for error messages.
type scalar struct {
	want    string
	rewrite rewrite
}

// A rewrite appends v in the form that pdata reads, and reports whether v is of its type.
type rewrite func(out []byte, v jsontext.Value) ([]byte, bool)

func (f *field) mustBe(want string) error { return fmt.Errorf("%q must be %s", f.name, want) }

var fields = indexFields()

func indexFields() map[string]*field {
	index := map[string]*field{}
	add := func(s *scalar, repeated bool, names ...string) {
		for _, name := range names {
			f := &field{name: name, repeated: repeated, scalar: s}
			index[name], index[fold([]byte(name))] = f, f
		}
	}
	text := &scalar{"a string", ofKind('"')}
	add(nil, true, "resourceSpans", "scopeSpans", "spans", "attributes", "events", "links", "values", "entityRefs")
	add(nil, false, "resource", "scope", "status", "value", "arrayValue", "kvlistValue")
	add(text, true, "idKeys", "descriptionKeys")
	add(text, false, "key", "stringValue", "name", "version", "schemaUrl", "traceState", "message", "type")
	add(&scalar{"true or false", ofKind('t', 'f')}, false, "boolValue")
	add(&scalar{"a number", rewriteDouble}, false, "doubleValue")
	add(&scalar{"base64", rewriteBytes}, false, "bytesValue")
	add(&scalar{"a whole number of 64 bits", whole(math.MinInt64, math.MaxInt64)}, false, "intValue")
	add(&scalar{"a whole number of nanoseconds", rewriteTime}, false, "startTimeUnixNano", "endTimeUnixNano", "timeUnixNano")
	add(&scalar{"a whole number of 32 bits, not negative", whole(0, math.MaxUint32)}, false,
		"flags", "droppedAttributesCount", "droppedEventsCount", "droppedLinksCount")
	add(&scalar{"16 bytes in hex or base64", id(16)}, false, "traceId")
	add(&scalar{"8 bytes in hex or base64", id(8)}, false, "spanId", "parentSpanId")
	add(enum("SPAN_KIND_", "UNSPECIFIED", "INTERNAL", "SERVER", "CLIENT", "PRODUCER", "CONSUMER"), false, "kind")
	add(enum("STATUS_CODE_", "UNSET", "OK", "ERROR"), false, "code")

	// OTLP's names until 2022, which Grafana still writes. pdata would skip these spans without a word.
	index["instrumentationlibraryspans"], index["instrumentationlibrary"] = index["scopeSpans"], index["scope"]
	return index
}

// lookUpField returns nil for a field that OTLP does not have.
func lookUpField(name []byte) *field {
	if f, ok := fields[string(name)]; ok {
		return f
	}
	return fields[fold(name)]
}

// fold makes one name of traceId, trace_id and TraceID.
func fold(name []byte) string { return strings.ToLower(strings.ReplaceAll(string(name), "_", "")) }

func ofKind(kinds ...jsontext.Kind) rewrite {
	return func(out []byte, v jsontext.Value) ([]byte, bool) {
		return append(out, v...), slices.Contains(kinds, v.Kind())
	}
}

func whole(lowest, highest int64) rewrite {
	return func(out []byte, v jsontext.Value) ([]byte, bool) {
		n, ok := parseWhole(v)
		return strconv.AppendInt(out, n, 10), ok && lowest <= n && n <= highest
	}
}

// parseWhole also takes 12.0 and 1.7e18, as tools that hold every number in a double write them.
func parseWhole(v jsontext.Value) (int64, bool) {
	text := string(unquote(v))
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n, true
	}
	f, err := strconv.ParseFloat(text, 64)
	return int64(f), err == nil && f == math.Trunc(f) && math.Abs(f) < math.MaxInt64
}

func rewriteTime(out []byte, v jsontext.Value) ([]byte, bool) {
	if n, err := strconv.ParseUint(string(unquote(v)), 10, 64); err == nil {
		return strconv.AppendUint(out, n, 10), true
	}
	return whole(0, math.MaxInt64)(out, v)
}

// rewriteDouble quotes the number, as NaN and Infinity have no other form.
func rewriteDouble(out []byte, v jsontext.Value) ([]byte, bool) {
	text := unquote(v)
	_, err := strconv.ParseFloat(string(text), 64)
	return append(append(append(out, '"'), text...), '"'), err == nil
}

func rewriteBytes(out []byte, v jsontext.Value) ([]byte, bool) {
	data, ok := decodeBase64(unquote(v))
	return append(base64.StdEncoding.AppendEncode(append(out, '"'), data), '"'), ok && v.Kind() == '"'
}

var fromURLAlphabet = strings.NewReplacer("-", "+", "_", "/")

// decodeBase64 takes either alphabet, padded or not, as protobuf's JSON mapping allows.
func decodeBase64(text []byte) ([]byte, bool) {
	data, err := base64.RawStdEncoding.DecodeString(fromURLAlphabet.Replace(strings.TrimRight(string(text), "=")))
	return data, err == nil
}

// id takes hex, as OTLP says, and base64, as protobuf's own JSON encoders write. Their lengths never meet.
func id(size int) rewrite {
	return func(out []byte, v jsontext.Value) ([]byte, bool) {
		text := unquote(v)
		var buffer [16]byte
		data, err := hex.AppendDecode(buffer[:0], text)
		ok := err == nil && (len(data) == size || len(data) == 0)
		if !ok {
			data, ok = decodeBase64(text)
			ok = ok && len(data) == size
		}
		return append(hex.AppendEncode(append(out, '"'), data), '"'), ok && v.Kind() == '"'
	}
}

func enum(prefix string, names ...string) *scalar {
	number := whole(0, math.MaxInt32)
	return &scalar{
		want: fmt.Sprintf("a number or a name such as %s%s", prefix, names[1]),
		rewrite: func(out []byte, v jsontext.Value) ([]byte, bool) {
			if i := slices.Index(names, strings.TrimPrefix(string(unquote(v)), prefix)); i >= 0 {
				return strconv.AppendInt(out, int64(i), 10), true
			}
			return number(out, v)
		},
	}
}
