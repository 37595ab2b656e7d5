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
	"google.golang.org/protobuf/encoding/protowire"
)

// A scalar is a type of value, with its description for error messages.
type scalar struct {
	want string
	wire protowire.Type
	// encode appends v as protobuf, without tag or length, and reports whether v is of this type.
	encode func(out []byte, v jsontext.Value) ([]byte, bool)
}

var (
	stringType  = &scalar{"a string", protowire.BytesType, encodeString}
	bytesType   = &scalar{"base64", protowire.BytesType, encodeBytes}
	boolType    = &scalar{"true or false", protowire.VarintType, encodeBool}
	doubleType  = &scalar{"a number", protowire.Fixed64Type, encodeDouble}
	intType     = &scalar{"a whole number of 64 bits", protowire.VarintType, encodeInt}
	countType   = &scalar{"a whole number of 32 bits, not negative", protowire.VarintType, encodeCount}
	flagsType   = &scalar{countType.want, protowire.Fixed32Type, encodeFlags}
	timeType    = &scalar{"a whole number of nanoseconds", protowire.Fixed64Type, encodeTime}
	traceIDType = id(16)
	spanIDType  = id(8)
)

func encodeString(out []byte, v jsontext.Value) ([]byte, bool) {
	if v.Kind() != '"' {
		return out, false
	}
	out, _ = jsontext.AppendUnquote(out, v) // it fails only on invalid UTF-8, which it replaces
	return out, true
}

func encodeBytes(out []byte, v jsontext.Value) ([]byte, bool) {
	data, ok := decodeBase64(unquote(v))
	return append(out, data...), ok && v.Kind() == '"'
}

func encodeBool(out []byte, v jsontext.Value) ([]byte, bool) {
	return protowire.AppendVarint(out, protowire.EncodeBool(v.Kind() == 't')), v.Kind() == 't' || v.Kind() == 'f'
}

func encodeDouble(out []byte, v jsontext.Value) ([]byte, bool) {
	f, err := strconv.ParseFloat(string(unquote(v)), 64)
	return protowire.AppendFixed64(out, math.Float64bits(f)), err == nil
}

func encodeInt(out []byte, v jsontext.Value) ([]byte, bool) {
	n, ok := parseWhole(v)
	return protowire.AppendVarint(out, uint64(n)), ok
}

func encodeCount(out []byte, v jsontext.Value) ([]byte, bool) {
	n, ok := parseWhole(v)
	return protowire.AppendVarint(out, uint64(n)), ok && uint64(n) <= math.MaxUint32
}

func encodeFlags(out []byte, v jsontext.Value) ([]byte, bool) {
	n, ok := parseWhole(v)
	return protowire.AppendFixed32(out, uint32(n)), ok && uint64(n) <= math.MaxUint32
}

func encodeTime(out []byte, v jsontext.Value) ([]byte, bool) {
	if n, err := strconv.ParseUint(string(unquote(v)), 10, 64); err == nil {
		return protowire.AppendFixed64(out, n), true
	}
	n, ok := parseWhole(v)
	return protowire.AppendFixed64(out, uint64(n)), ok && n >= 0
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

// id takes hex, as OTLP says, and base64, as protobuf's own JSON encoders write. Their lengths never meet.
func id(size int) *scalar {
	return &scalar{fmt.Sprintf("%d bytes in hex or base64", size), protowire.BytesType, func(out []byte, v jsontext.Value) ([]byte, bool) {
		text := unquote(v)
		if len(text) == 0 || len(text) == hex.EncodedLen(size) {
			out, err := hex.AppendDecode(out, text)
			return out, err == nil && v.Kind() == '"'
		}
		encoded, ok := encodeBytes(out, v)
		return encoded, ok && len(encoded)-len(out) == size
	}}
}

func enum(prefix string, names ...string) *scalar {
	return &scalar{"a number or a name such as " + prefix + names[1], protowire.VarintType, func(out []byte, v jsontext.Value) ([]byte, bool) {
		if i := slices.Index(names, strings.TrimPrefix(string(unquote(v)), prefix)); i >= 0 {
			return protowire.AppendVarint(out, uint64(i)), true
		}
		return encodeCount(out, v)
	}}
}
