package genaiguard

import "github.com/genaiguard/genaiguard/internal/spanfacts"

// assess returns what the spans beneath a span, and in its tool loop, say of its usage. It changes nothing.
func (t *traceTree) assess(n *node, b *beneath, final bool) verdict {
	s := n.Data.span
	if !s.isCarrier() && s.Role != spanfacts.Model {
		return verdict{}
	}
	if t.gather(n, b); !s.isCarrier() {
		return verdict{}
	}
	v := judgeUsage(&s.reported, b, t.config.accounting, final)
	if s.MayBeRunningTotal && !s.settledEarlier() {
		loop := t.loopEvidenceOf(n)
		v = judgeLoopStep(&s.reported, v, &loop)
	}
	return v
}
