package genaiguard

// loopEvidenceOf gathers the judged calls beside the one at n that may be of its tool loop.
func (t *traceTree) loopEvidenceOf(n *node) (e loopEvidence) {
	if n.Parent == nil {
		return e
	}
	s := n.Data.span
	e.isLoop, e.mayBeLoop = n.Parent.Data.toolLoop, n.Parent.Data.missing
	calls, _ := t.callsNear(s)
	for _, call := range calls {
		c := call.Data.span
		if call == n || call.Parent != n.Parent || !c.MayBeRunningTotal || c.Model != s.Model || !c.judged || c.sampled != s.sampled {
			continue
		}
		step := loopStep{&c.reported, c.whole.Tokens, c.inDoubt()}
		if c.settledEarlier() && !c.Earlier.Moved.IsZero() {
			step.total = c.Earlier.Moved.Tokens
		}
		switch {
		case step.total.IsZero():
		case c.start.before(s.start):
			if e.previous.span == nil || e.previous.span.start.before(c.start) {
				e.previous = step
			}
		case c.settledEarlier() && !step.inDoubt: // it has given up the earlier calls' tokens
		case e.next.span == nil || c.start.before(e.next.span.start):
			e.next = step
		}
	}
	return e
}
