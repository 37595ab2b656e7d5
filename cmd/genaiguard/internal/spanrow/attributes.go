package spanrow

import (
	"fmt"
	"iter"
	"strconv"

	"github.com/tidwall/gjson"
	"go.opentelemetry.io/collector/pdata/pcommon"
)

const (
	// MaxAttributes bounds the time to fill a map, which pdata searches on each insertion.
	// The SDKs keep 128 attributes by default.
	MaxAttributes = 20_000
	// A value deeper than this is kept as JSON text, which OTLP's limit on nesting lets through.
	maxValueDepth = 16
)

var errManyAttributes = fmt.Errorf("there are more than the limit of %d attributes", MaxAttributes)

// entries yields the members of an object, or the elements of an array under their indexes.
func entries(v gjson.Result) iter.Seq2[string, gjson.Result] {
	return func(yield func(string, gjson.Result) bool) {
		if v.Type == gjson.JSON {
			v.ForEach(func(key, member gjson.Result) bool { return yield(key.String(), member) })
		}
	}
}

// A copier turns JSON into attributes. It keeps its first error, for one check at the end of a row.
type copier struct{ err error }

func (c *copier) slot(to pcommon.Map, key string) pcommon.Value {
	if to.Len() >= MaxAttributes {
		c.err = errManyAttributes
		return pcommon.NewValueEmpty()
	}
	return to.PutEmpty(key)
}

// copy keeps the shape of each member.
func (c *copier) copy(to pcommon.Map, from gjson.Result) {
	for key, v := range entries(from) {
		c.set(c.slot(to, key), v, 0)
	}
}

func (c *copier) set(to pcommon.Value, from gjson.Result, depth int) {
	switch {
	case from.Type != gjson.JSON || depth >= maxValueDepth:
		setScalar(to, from)
	case from.IsArray():
		list := to.SetEmptySlice()
		for _, element := range entries(from) {
			c.set(list.AppendEmpty(), element, depth+1)
		}
	default:
		members := to.SetEmptyMap()
		for key, v := range entries(from) {
			c.set(c.slot(members, key), v, depth+1)
		}
	}
}

// flatten restores the dotted keys that a backend has stored as a tree.
func (c *copier) flatten(to pcommon.Map, from gjson.Result) {
	for key, v := range entries(from) {
		c.flattenAt(to, key, v, 0)
	}
}

func (c *copier) flattenAt(to pcommon.Map, key string, from gjson.Result, depth int) {
	isTree := from.IsObject() || from.IsArray() && from.Get("0").IsObject()
	switch {
	case from.Type == gjson.Null || c.err != nil:
	case isTree && depth < maxValueDepth:
		for name, v := range entries(from) {
			c.flattenAt(to, key+"."+name, v, depth+1)
		}
	default:
		c.set(c.slot(to, key), from, depth)
	}
}

// setScalar writes an object or an array as JSON text.
func setScalar(to pcommon.Value, from gjson.Result) {
	switch from.Type {
	case gjson.Null:
	case gjson.True, gjson.False:
		to.SetBool(from.Bool())
	case gjson.Number:
		if n, err := strconv.ParseInt(from.Raw, 10, 64); err == nil {
			to.SetInt(n)
		} else {
			to.SetDouble(from.Num)
		}
	case gjson.String, gjson.JSON:
		to.SetStr(textOf(from))
	}
}

// textOf returns a string as it is, and any other value as JSON.
func textOf(v gjson.Result) string {
	if v.Type == gjson.JSON {
		return v.Get("@ugly").Raw
	}
	return v.String()
}
