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
	json       gjson.Result
	structured attribute.Value
}

func documentOf(v attribute.Value) (doc document, ok bool) {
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
	return document{json: gjson.Parse(json)}, true
}

func (d *document) isList() bool { return d.json.IsArray() || d.structured.Type() == attribute.SLICE }

func (d *document) isMap() bool { return d.json.IsObject() || d.structured.Type() == attribute.MAP }

func (d *document) isNull() bool {
	return d.json.Type == gjson.Null && d.structured.Type() == attribute.EMPTY
}

func (d *document) text() string {
	if d.json.Type == gjson.String || d.json.Type == gjson.Number {
		return d.json.String()
	}
	return text(d.structured)
}

func (d *document) eachItem(visit func(document)) {
	if d.json.IsArray() {
		d.json.ForEach(func(_, item gjson.Result) bool {
			visit(document{json: item})
			return true
		})
	}
	for _, item := range d.structured.AsSlice() {
		visit(document{structured: item})
	}
}

func (d *document) eachField(visit func(key string, value document)) {
	if d.json.IsObject() {
		d.json.ForEach(func(key, value gjson.Result) bool {
			visit(key.Str, document{json: value})
			return true
		})
	}
	for _, kv := range d.structured.AsMap() {
		visit(string(kv.Key), document{structured: kv.Value})
	}
}
