// Package spanrow maps to pdata the JSON objects that backends export and console exporters print.
//
// Its errors name a field but never a value, which can be a prompt.
package spanrow

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

// Row is one JSON object, put together member by member. The zero value is empty.
type Row struct {
	members []member
}

type member struct {
	name, folded string
	value        jsontext.Value
}

// Add keeps a copy of the value, which must be valid JSON.
func (r *Row) Add(name string, value jsontext.Value) {
	r.members = append(r.members, member{name, Fold(name), bytes.ToValidUTF8(value, []byte("\uFFFD"))})
}

// Fold makes one name of traceId, trace_id and TraceID.
func Fold(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }

// Get returns the value of a member, however its name is spelled.
func (r *Row) Get(name string) gjson.Result {
	return gjson.ParseBytes(r.find(name))
}

// Has reports whether the row has all these members.
func (r *Row) Has(names ...string) bool {
	for _, name := range names {
		if r.find(name) == nil {
			return false
		}
	}
	return true
}

func (r *Row) find(name string) jsontext.Value {
	folded := Fold(name)
	for _, m := range r.members {
		if m.folded == folded {
			return m.value
		}
	}
	return nil
}

// JSON returns the row as text.
func (r *Row) JSON() []byte {
	text := []byte{'{'}
	for i, m := range r.members {
		if i > 0 {
			text = append(text, ',')
		}
		text, _ = jsontext.AppendQuote(text, m.name) // it fails only on invalid UTF-8, which it replaces
		text = append(append(text, ':'), m.value...)
	}
	return append(text, '}')
}

// decode fills a struct, whose fields may be spelled as Fold allows.
func decode[T any](r *Row) (fields T, err error) {
	err = json.Unmarshal(r.JSON(), &fields, json.MatchCaseInsensitiveNames(true), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if err == nil {
		return fields, nil
	}
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok {
		for field := range wrong.JSONPointer.Tokens() {
			if wanted, ok := errors.AsType[wantedForm](err); ok {
				return fields, fmt.Errorf("%q has something else where %w should be", field, wanted)
			}
			return fields, fmt.Errorf("%q has a value of the wrong type", field)
		}
	}
	return fields, errors.New("it is nested too deeply")
}
