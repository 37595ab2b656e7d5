package genaiguard

import (
	"slices"

	"github.com/genaiguard/genaiguard/internal/spanfacts"
)

// doubtLatecomers speaks for spans that have left, unflagged, with tokens that
// later ones put in doubt. They cannot be changed, so the later ones carry the flag.
func (p *replay) doubtLatecomers() {
	leftover, beside := p.doubtLeftoverCredit(), p.doubtUncreditedUsage()
	if !leftover && !beside {
		return
	}
	for i := range p.records {
		if r := &p.records[i]; !r.left && r.summary == exactSummary {
			r.summary = ambiguousSummary
		}
	}
}

// doubtLeftoverCredit flags the spans that explain only a part of what an
// ancestor left with.
func (p *replay) doubtLeftoverCredit() (found bool) {
	for i := range p.records {
		r := &p.records[i]
		if r.left || r.credited.IsZero() || r.witness.id == 0 {
			continue
		}
		if p.spans[p.byID.Get(r.witness.id)-1].record.hasUnflaggedCredit() {
			r.flagAmbiguous(causeLeftoverCredit)
			found = true
		}
	}
	return found
}

// doubtUncreditedUsage flags the spans that bring usage beneath such an ancestor
// without using its credit, as those behind a tool span do.
func (p *replay) doubtUncreditedUsage() (found bool) {
	if !slices.ContainsFunc(p.placed, func(i int32) bool {
		s := &p.spans[i]
		return s.record != nil && s.record.hasUnflaggedCredit() && s.node.Data.genAIBeneath
	}) {
		return false
	}
	beneath, inDoubt := p.usageBeneath(), make([]bool, len(p.spans))
	for _, i := range p.placed {
		s := &p.spans[i]
		inDoubt[i] = s.parent >= 0 && inDoubt[s.parent]
		switch r, b := s.record, &beneath[i]; {
		case r == nil:
		case r.hasUnflaggedCredit():
			inDoubt[i] = inDoubt[i] || matches(r.Usage, b.counted) || b.notOnlyEmbeddings && r.Role != spanfacts.Model
		case !r.left && inDoubt[i] && !r.keep.Plus(b.counted).IsZero():
			r.flagAmbiguous(causeTooLate)
			found = true
		}
	}
	return found
}

type subtreeUsage struct {
	counted           tokens
	notOnlyEmbeddings bool
}

// usageBeneath returns what is counted beneath each span, in step with p.spans.
func (p *replay) usageBeneath() []subtreeUsage {
	beneath := make([]subtreeUsage, len(p.spans))
	for _, i := range slices.Backward(p.placed) {
		s, sum := &p.spans[i], beneath[i]
		if s.parent < 0 {
			continue
		}
		if r := s.record; r != nil && !r.counted.IsZero() {
			sum = subtreeUsage{sum.counted.Plus(r.counted), sum.notOnlyEmbeddings || r.Role != spanfacts.Embedding}
		}
		above := &beneath[s.parent]
		*above = subtreeUsage{above.counted.Plus(sum.counted), above.notOnlyEmbeddings || sum.notOnlyEmbeddings}
	}
	return beneath
}

func (r *record) hasUnflaggedCredit() bool {
	return r.left && !r.credit.IsZero() && !r.broken.has(UsageAmbiguous)
}
