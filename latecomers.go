package genaiguard

import "github.com/genaiguard/genaiguard/internal/spanfacts"

// doubtLatecomers speaks for the carriers that left unflagged, and whose verdict
// the spans that came after them would change. They cannot be called back, so
// those spans carry the flag.
func (p *replay) doubtLatecomers() {
	if len(p.latecomersBeneath(func(int32) bool { return true })) == 0 {
		return
	}
	whole := p.trace.auditor.replays.Get().(*replay)
	defer p.trace.auditor.release(whole)
	whole.afresh = true
	whole.run(p.trace, arrivingSpans, false)

	late := p.latecomersBeneath(func(i int32) bool {
		now := whole.spans[i].record
		return now.broken.has(UsageAmbiguous) || now.counted != p.spans[i].record.counted
	})
	if len(late) == 0 {
		return
	}
	for _, r := range late {
		r.flagAmbiguous(causeAncestorLeft)
	}
	for i := range p.records {
		if r := &p.records[i]; !r.left && r.summary == exactSummary {
			r.summary = ambiguousSummary
		}
	}
}

// latecomersBeneath returns the waiting spans that bear on the usage of an
// unflagged carrier which has left, and for whose index chosen is true.
func (p *replay) latecomersBeneath(chosen func(int32) bool) (late []*record) {
	for _, i := range p.placed {
		s := &p.spans[i]
		if s.leftAbove = nil; s.parent >= 0 {
			s.leftAbove = p.spans[s.parent].leftAbove
		}
		switch r := s.record; {
		case r == nil:
		case r.left:
			if r.isCarrier() && !r.broken.has(UsageAmbiguous) && chosen(i) && (s.leftAbove == nil || s.leftAbove.end.before(r.end)) {
				s.leftAbove = r
			}
		case s.leftAbove != nil && !s.leftAbove.end.before(r.start):
			if r.isCarrier() || r.Role == spanfacts.Model || s.node.Data.genAIBeneath {
				late = append(late, r)
			}
		}
	}
	return late
}
