package genaiguardprocessor

import (
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard"
)

// verdicts finds edits by span id. Their order is not enough: the rules also answer
// for spans whose request was refused, or that came before a restart.
type verdicts struct {
	edits []genaiguard.Edit
	next  int // most are asked for in order
	byID  map[trace.SpanID]*genaiguard.Edit
}

// of returns nil for a span that must go on waiting.
func (v *verdicts) of(s spanIdentity) *genaiguard.Edit {
	id := s.ruleID()
	if v.next < len(v.edits) && v.edits[v.next].SpanID == id {
		v.next++
		return &v.edits[v.next-1]
	}
	if v.byID == nil && len(v.edits) > 0 {
		v.byID = make(map[trace.SpanID]*genaiguard.Edit, len(v.edits))
		for i := range v.edits {
			v.byID[v.edits[i].SpanID] = &v.edits[i]
		}
	}
	return v.byID[id]
}
