package spanfacts

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"go.opentelemetry.io/otel/attribute"
)

// jsonPath leads to a value inside a JSON attribute.
type jsonPath struct {
	// object is the gjson path of the object that has the field, or empty for the top.
	object, field string
	// patterns is set where the field has a *: the numbers that match are added up.
	patterns []pattern
}

// pattern is the text around each *, which stands for any text. With path.Match the
// guard would spend over twice as long on a span of Langfuse.
type pattern struct {
	parts    []string
	excludes bool
}

func parsePath(text string) (p jsonPath) {
	steps := strings.Split(text, ".")
	for i := range len(steps) - 1 {
		steps[i] = gjson.Escape(steps[i])
	}
	p.object, p.field = strings.Join(steps[:len(steps)-1], "."), steps[len(steps)-1]
	if strings.Contains(p.field, "*") {
		for word := range strings.FieldsSeq(p.field) {
			word, excludes := strings.CutPrefix(word, "!")
			p.patterns = append(p.patterns, pattern{strings.Split(word, "*"), excludes})
		}
	}
	return p
}

func (p *jsonPath) isSet() bool { return p.field != "" }

func (p *jsonPath) matches(field string) (matched bool) {
	for i := range p.patterns {
		if pattern := &p.patterns[i]; matched == pattern.excludes && pattern.matches(field) {
			matched = !matched
		}
	}
	return matched
}

func (p *pattern) matches(text string) bool {
	last := len(p.parts) - 1
	if last == 0 {
		return text == p.parts[0]
	}
	text, found := strings.CutPrefix(text, p.parts[0])
	for i := 1; found && i < last; i++ {
		_, text, found = strings.Cut(text, p.parts[i])
	}
	return found && strings.HasSuffix(text, p.parts[last])
}

type jsonField struct{ name, raw string }

// textOfJSON leaves out prose, which no path leads to.
func textOfJSON(v *attribute.Value) string {
	json := strings.TrimSpace(v.String())
	if short, ok := withoutProse(json); ok {
		return short
	}
	return json
}

// appendFields appends those of the object at a gjson path, if there is one.
func appendFields(fields []jsonField, json, path string) []jsonField {
	if path != "" {
		json = gjson.Get(json, path).Raw
	}
	if strings.HasSuffix(json, "}") { // a cut object may end in half a number
		document{json: json}.eachField(func(name string, value document) { fields = append(fields, jsonField{name, value.json}) })
	}
	return fields
}

// valueIn takes the fields of the path's object. It returns an empty value if none fits.
func (p *jsonPath) valueIn(fields []jsonField) (found attribute.Value) {
	if p.patterns != nil {
		return p.sumOf(fields)
	}
	i := slices.IndexFunc(fields, func(field jsonField) bool { return field.name == p.field })
	if i < 0 {
		return found
	}
	switch value := gjson.Parse(fields[i].raw); value.Type {
	case gjson.Number:
		return attribute.Float64Value(value.Num)
	case gjson.String:
		return attribute.StringValue(strings.Clone(value.Str)) // not to keep the whole text alive
	default:
		return found
	}
}

func (p *jsonPath) sumOf(fields []jsonField) (sum attribute.Value) {
	for _, field := range fields {
		if !p.matches(field.name) {
			continue
		}
		if value := gjson.Parse(field.raw); value.Type == gjson.Number {
			sum = attribute.Float64Value(sum.AsFloat64() + value.Num)
		}
	}
	return sum
}
