package spanfacts

import (
	"strings"

	"github.com/tidwall/gjson"
	"go.opentelemetry.io/otel/attribute"
)

// Past these limits a reply is not read, and its list of requests is incomplete.
const (
	maxDocumentBytes = 4 << 20
	// maxBrackets bounds nesting, and so the stack, without a parse.
	maxBrackets = 50_000
)

// document is JSON text or a structured attribute, so that one walk reads both.
type document struct {
	json       string // one value, with no space around it
	structured *attribute.Value
}

func documentOf(v *attribute.Value) (doc document, ok bool) {
	switch v.Type() {
	case attribute.STRING:
		return parseDocument(v.AsString())
	case attribute.SLICE, attribute.MAP:
		return document{structured: v}, true
	default:
		return document{}, false
	}
}

func parseDocument(json string) (doc document, ok bool) {
	tooLarge := len(json) > maxDocumentBytes ||
		len(json) > maxBrackets && strings.Count(json, "[")+strings.Count(json, "{") > maxBrackets
	if tooLarge || !gjson.Valid(json) {
		return document{}, false
	}
	return document{json: strings.TrimSpace(json)}, true
}

// leadingValue returns the value that json begins with. If that is cut, it runs
// to the end of json.
func leadingValue(json string) (raw string) {
	gjson.ForEachLine(json, func(value gjson.Result) bool {
		raw = value.Raw
		return false
	})
	return raw
}

func (d document) is(opening string, t attribute.Type) bool {
	if d.structured != nil {
		return d.structured.Type() == t
	}
	return strings.HasPrefix(d.json, opening)
}

func (d document) isList() bool { return d.is("[", attribute.SLICE) }

func (d document) isMap() bool { return d.is("{", attribute.MAP) }

func (d document) isNull() bool { return d.is("n", attribute.EMPTY) }

func (d document) text() string {
	switch json := d.json; {
	case d.structured != nil:
		return text(d.structured)
	case len(json) >= 2 && json[0] == '"' && strings.IndexByte(json, '\\') < 0:
		return json[1 : len(json)-1]
	}
	if value := gjson.Parse(d.json); value.Type == gjson.String || value.Type == gjson.Number {
		return value.String()
	}
	return ""
}

func (d document) eachItem(visit func(document)) {
	switch {
	case d.structured != nil:
		items := d.structured.AsSlice()
		for i := range items {
			visit(document{structured: &items[i]})
		}
	case d.isList():
		gjson.Result{Type: gjson.JSON, Raw: d.json}.ForEachRaw(func(_, item string) bool {
			visit(document{json: item})
			return true
		})
	}
}

func (d document) eachField(visit func(key string, value document)) {
	switch {
	case d.structured != nil:
		fields := d.structured.AsMap()
		for i := range fields {
			visit(string(fields[i].Key), document{structured: &fields[i].Value})
		}
	case d.isMap():
		gjson.Result{Type: gjson.JSON, Raw: d.json}.ForEachRaw(func(key, value string) bool {
			visit(key, document{json: value})
			return true
		})
	}
}
