package tracefile

import (
	"bytes"
	"errors"
	"fmt"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/genaiguard/genaiguard/cmd/genaiguard/internal/spanrow"
)

var errNoRequest = errors.New("its body is not one JSON object")

// otlpDecoder reads OTLP/JSON into pdata, by the tables in otlpschema.go.
//
// pdata's own JSON reader refuses base64 ids, skips Grafana's spans without a word, has no limit on
// nesting, gives no position for a fault, and spends most of its time on prompts that nobody wants.
type otlpDecoder struct {
	in    *jsonStream
	keep  Filter
	depth int
	// unwanted is set for the rest of an attribute or event that is checked, and then left out.
	unwanted bool
	unquoted []byte
	attributeLists
}

// DecodeJSON reads the body of one OTLP/HTTP request.
func DecodeJSON(body []byte) (ptrace.Traces, error) {
	in := newJSONStream(bytes.NewReader(body), position{line: 1})
	d := otlpDecoder{in: in}
	traces := ptrace.NewTraces()
	if in.PeekKind() != '{' {
		return traces, errNoRequest
	}
	err := in.enter()
	if err == nil {
		err = in.members(func(name []byte) (err error) {
			if fold(name) != "resourcespans" {
				return in.skip()
			}
			traces, err = d.document()
			return err
		})
	}
	if err != nil {
		return traces, in.locate(err)
	}
	if len(bytes.TrimSpace(body[in.InputOffset():])) > 0 {
		return traces, errNoRequest
	}
	return traces, nil
}

// isBareOTLPSpan is true for the spans of Phoenix's OTLP API, which come with no resource or scope.
func isBareOTLPSpan(row *spanrow.Row) bool {
	return row.Has("spanId", "startTimeUnixNano") && !row.Get("attributes").IsObject()
}

func decodeBareOTLPSpan(row *spanrow.Row) (ptrace.Traces, error) {
	traces, err := DecodeJSON(fmt.Appendf(nil, `{"resourceSpans":[{"scopeSpans":[{"spans":[%s]}]}]}`, row.JSON()))
	if placed, ok := errors.AsType[*placedError](err); ok {
		return traces, placed.cause // its position is not one in the file
	}
	return traces, err
}

// document reads the list of resource spans that comes next.
func (d *otlpDecoder) document() (ptrace.Traces, error) {
	traces := ptrace.NewTraces()
	return traces, resourceSpansField.read(d, traces)
}
