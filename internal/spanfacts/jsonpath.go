package spanfacts

import (
	"strings"

	"github.com/tidwall/gjson"
	"go.opentelemetry.io/otel/attribute"
)

// jsonPath leads to a value inside a JSON attribute.
type jsonPath struct {
	// object is the gjson path of the object that has the field, or empty for the top.
	object, field string
	// patterns is set where the field has a *: the numbers that match are added up.
	patterns []string
}

func parsePath(text string) (p jsonPath) {
	steps := strings.Split(text, ".")
	for i := range len(steps) - 1 {
		steps[i] = gjson.Escape(steps[i])
	}
	p.object, p.field = strings.Join(steps[:len(steps)-1], "."), steps[len(steps)-1]
	if strings.Contains(p.field, "*") {
		p.patterns = strings.Fields(p.field)
	}
	p.field = gjson.Escape(p.field)
	return p
}

func (p *jsonPath) isSet() bool { return p.field != "" }

func (p *jsonPath) matches(field string) (matched bool) {
	for _, pattern := range p.patterns {
		pattern, excludes := strings.CutPrefix(pattern, "!")
		if matchesStars(field, pattern) {
			matched = !excludes
		}
	}
	return matched
}

// matchesStars takes each * in pattern for any text. With path.Match the guard
// would spend over twice as long on a span of Langfuse.
func matchesStars(text, pattern string) bool {
	first, pattern, hasStar := strings.Cut(pattern, "*")
	text, found := strings.CutPrefix(text, first)
	for found && hasStar {
		var part string
		if part, pattern, hasStar = strings.Cut(pattern, "*"); !hasStar {
			return strings.HasSuffix(text, part)
		}
		_, text, found = strings.Cut(text, part)
	}
	return found && text == ""
}

// jsonReader follows paths into one attribute, and finds an object that several
// of them share once.
type jsonReader struct {
	json, objectPath, object string
}

func readJSON(v *attribute.Value) jsonReader {
	json := strings.TrimSpace(v.String())
	return jsonReader{json: json, object: json}
}

// get returns an empty value if the path leads nowhere.
func (r *jsonReader) get(p *jsonPath) attribute.Value {
	if p.object != r.objectPath {
		if r.objectPath, r.object = p.object, r.json; p.object != "" {
			r.object = gjson.Get(r.json, p.object).Raw
		}
	}
	if !strings.HasSuffix(r.object, "}") {
		return attribute.Value{} // a cut object may end in half a number
	}
	if p.patterns != nil {
		return r.sum(p)
	}
	switch value := gjson.Get(r.object, p.field); value.Type {
	case gjson.Number:
		return attribute.Float64Value(value.Num)
	case gjson.String:
		return attribute.StringValue(strings.Clone(value.Str)) // not to keep the whole text alive
	default:
		return attribute.Value{}
	}
}

func (r *jsonReader) sum(p *jsonPath) (sum attribute.Value) {
	gjson.Parse(r.object).ForEach(func(field, value gjson.Result) bool {
		if value.Type == gjson.Number && p.matches(field.Str) {
			sum = attribute.Float64Value(sum.AsFloat64() + value.Num)
		}
		return true
	})
	return sum
}
