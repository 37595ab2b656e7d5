package tracefile

import (
	"encoding/base64"
	"encoding/hex"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.opentelemetry.io/collector/pdata/pcommon"
)

// A scalar is a type of value, with its description for error messages.
type scalar[V any] struct {
	want string
	// parse also reports whether v is of this type.
	parse func(v jsontext.Value) (V, bool)
}

var (
	bytesType   = scalar[[]byte]{"base64", parseBytes}
	boolType    = scalar[bool]{"true or false", parseBool}
	doubleType  = scalar[float64]{"a number", parseDouble}
	intType     = scalar[int64]{"a whole number of 64 bits", parseWhole}
	countType   = scalar[uint32]{"a whole number of 32 bits, not negative", parseCount}
	timeType    = scalar[pcommon.Timestamp]{"a whole number of nanoseconds", parseTime}
	traceIDType = scalar[pcommon.TraceID]{"16 bytes in hex or base64", func(v jsontext.Value) (id pcommon.TraceID, ok bool) {
		ok = parseID(id[:], v)
		return id, ok
	}}
	spanIDType = scalar[pcommon.SpanID]{"8 bytes in hex or base64", func(v jsontext.Value) (id pcommon.SpanID, ok bool) {
		ok = parseID(id[:], v)
		return id, ok
	}}
)

func parseBytes(v jsontext.Value) ([]byte, bool) {
	data, ok := decodeBase64(unquote(v))
	return data, ok && v.Kind() == '"'
}

func parseBool(v jsontext.Value) (value, ok bool) {
	return v.Kind() == 't', v.Kind() == 't' || v.Kind() == 'f'
}

func parseDouble(v jsontext.Value) (float64, bool) {
	f, err := strconv.ParseFloat(string(unquote(v)), 64)
	return f, err == nil
}

func parseCount(v jsontext.Value) (uint32, bool) {
	n, ok := parseWhole(v)
	return uint32(n), ok && uint64(n) <= math.MaxUint32
}

func parseTime(v jsontext.Value) (pcommon.Timestamp, bool) {
	if n, err := strconv.ParseUint(string(unquote(v)), 10, 64); err == nil {
		return pcommon.Timestamp(n), true
	}
	n, ok := parseWhole(v)
	return pcommon.Timestamp(n), ok && n >= 0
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

var fromURLAlphabet = strings.NewReplacer("-", "+", "_", "/")

// decodeBase64 takes either alphabet, padded or not, as protobuf's JSON mapping allows.
func decodeBase64(text []byte) ([]byte, bool) {
	data, err := base64.RawStdEncoding.DecodeString(fromURLAlphabet.Replace(strings.TrimRight(string(text), "=")))
	return data, err == nil
}

// parseID takes hex, as OTLP says, and base64, as protobuf's own JSON encoders write. Their lengths never meet.
func parseID(id []byte, v jsontext.Value) bool {
	if text := unquote(v); len(text) == 0 || len(text) == hex.EncodedLen(len(id)) {
		_, err := hex.Decode(id, text)
		return err == nil && v.Kind() == '"'
	}
	data, ok := parseBytes(v)
	copy(id, data)
	return ok && len(data) == len(id)
}

func enum[E ~int32](prefix string, names ...string) scalar[E] {
	return scalar[E]{"a number or a name such as " + prefix + names[1], func(v jsontext.Value) (E, bool) {
		if i := slices.Index(names, strings.TrimPrefix(string(unquote(v)), prefix)); i >= 0 {
			return E(i), true
		}
		n, ok := parseCount(v)
		return E(n), ok
	}}
}
