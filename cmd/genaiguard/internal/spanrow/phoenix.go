package spanrow

import (
	"strings"

	"github.com/tidwall/gjson"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// isPhoenixSpan is true for a span from the API or the UI, and for a row of the client's dataframe.
func isPhoenixSpan(r *Row) bool {
	return r.Has("span_kind") && isPythonSpan(r) || r.Get("context.span_id").Type == gjson.String
}

func appendPhoenixSpan(traces ptrace.Traces, r *Row) error {
	from, err := decode[pythonSpan](r)
	if err != nil {
		return err
	}
	if !r.Has("context") {
		from.Context = pythonContext{r.Get("context.trace_id").Str, r.Get("context.span_id").Str}
	}
	var c copier
	attributes := from.appendTo(traces, &c).Attributes()
	c.flatten(attributes, from.Attributes.Result)
	for _, column := range r.members {
		if key, ok := strings.CutPrefix(column.name, "attributes."); ok {
			c.flattenAt(attributes, key, gjson.ParseBytes(column.value), 0)
		}
	}
	// Phoenix moves this attribute to a field, and writes UNKNOWN where there was none.
	if kind := r.Get("span_kind").Str; kind != "" && kind != "UNKNOWN" {
		attributes.PutStr("openinference.span.kind", kind)
	}
	return c.err
}
