package unread

import (
	"cmp"
	"fmt"
	"iter"
	"reflect"
	"strconv"
	"strings"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/render"
)

// Findings lists the instrumentation scopes that have unread counts.
type Findings []Scope

// Scope is the unread counts of one instrumentation scope.
type Scope struct {
	Name string
	// Keys has their locations, as a [genaiguard.Dialect] writes them.
	Keys []string
	// Dialect would read them. Which figure each one is, is a guess from its name.
	Dialect genaiguard.Dialect
}

// HideAll reports whether there are unread counts while nothing at all was counted.
func (f Findings) HideAll(t genaiguard.Totals) bool {
	return len(f) > 0 && t.Counted.InputTokens == 0 && t.Counted.OutputTokens == 0 && t.BareTotal == 0
}

// String returns the scope and its keys as one line that is safe for a terminal.
func (s Scope) String() string {
	keys := make([]string, len(s.Keys))
	for i, key := range s.Keys {
		keys[i] = render.Text(key)
	}
	return cmp.Or(render.Text(s.Name), "(no scope)") + ": " + strings.Join(keys, ", ")
}

// YAML returns the dialects as a file for the command's --dialects flag.
func (f Findings) YAML() string {
	var b strings.Builder
	b.WriteString("dialects:\n")
	for _, scope := range f {
		marker := "-"
		for field, value := range fieldsOf(scope.Dialect) {
			if field.Type.Kind() == reflect.Slice {
				value = "[" + value + "]"
			}
			fmt.Fprintf(&b, "  %s %s: %s\n", marker, field.Tag.Get("yaml"), value)
			marker = " "
		}
	}
	return b.String()
}

// Go returns the dialects as calls of [genaiguard.WithDialect], each followed by a comma.
func (f Findings) Go() string {
	var b strings.Builder
	for _, scope := range f {
		b.WriteString("genaiguard.WithDialect(genaiguard.Dialect{\n")
		for field, value := range fieldsOf(scope.Dialect) {
			if field.Type.Kind() == reflect.Slice {
				value = "[]string{" + value + "}"
			}
			fmt.Fprintf(&b, "\t%s: %s,\n", field.Name, value)
		}
		b.WriteString("}),\n")
	}
	return b.String()
}

// fieldsOf yields the fields that are set, and a list without its brackets. Go's
// quoted strings are YAML's too, and cannot drive a terminal.
func fieldsOf(d genaiguard.Dialect) iter.Seq2[reflect.StructField, string] {
	return func(yield func(reflect.StructField, string) bool) {
		dialect := reflect.ValueOf(d)
		for i := range dialect.NumField() {
			if value := dialect.Field(i); !value.IsZero() && !yield(dialect.Type().Field(i), literal(value)) {
				return
			}
		}
	}
}

func literal(v reflect.Value) string {
	switch v.Kind() {
	case reflect.Slice:
		items := make([]string, v.Len())
		for i := range items {
			items[i] = literal(v.Index(i))
		}
		return strings.Join(items, ", ")
	case reflect.Bool:
		return strconv.FormatBool(v.Bool())
	default:
		return strconv.Quote(v.String())
	}
}
