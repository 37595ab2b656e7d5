package spanfacts

import (
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"
)

// Strings returns a list of strings however it arrived: OTLP has one kind of
// array, and Jaeger stores it as JSON text.
func Strings(v *attribute.Value) []string {
	if v.Type() == attribute.STRINGSLICE {
		return v.AsStringSlice()
	}
	var list []string
	if doc, ok := documentOf(v); ok {
		doc.eachItem(func(item document) { list = append(list, item.text()) })
	}
	return list
}

// text returns a name or an id, which some instrumentations write as a number.
func text(v *attribute.Value) string {
	switch v.Type() {
	case attribute.STRING:
		return v.AsString()
	case attribute.INT64:
		return strconv.FormatInt(v.AsInt64(), 10)
	default:
		return ""
	}
}

func isTrue(v *attribute.Value) bool {
	return v.Type() == attribute.BOOL && v.AsBool() || strings.EqualFold(text(v), "true")
}

// describe names a value without its text, which could be anything.
func describe(v *attribute.Value) string {
	if t := v.Type(); t == attribute.INT64 || t == attribute.FLOAT64 {
		return v.String()
	}
	return "a value of type " + v.Type().String()
}
