package genaiguard

import (
	"cmp"
	"slices"
)

// noteLosses marks the spans whose verdict may suffer from a missing span.
func (p *replay) noteLosses() {
	forgot := p.trace.forgotUntil
	if !p.dangling && !p.incomplete && !forgot.isSet() && !p.judge.hurried {
		return
	}
	p.judge.calls.tools.forgot = p.incomplete || forgot.isSet()
	strays := p.strayCarriers()
	for _, i := range p.ends {
		s := &p.spans[i]
		r, place := s.record, &s.node.Data
		incomplete := p.entries[i].is(traitIncomplete)
		if incomplete {
			place.signs |= signPartial
		}
		if r == nil || r.left {
			continue
		}
		spansStray := strays.beginDuring(r, s.cutAt)
		predatesLoss := forgot.isSet() && r.start.nanos <= forgot.nanos
		if place.root && (spansStray || predatesLoss || p.judge.hurried) {
			place.signs |= signPartial
		}
		switch {
		case predatesLoss:
			r.loss = causeForgotten
		case incomplete && !r.Role.IsCall():
			r.loss = causeIncomplete
		case spansStray && (!r.Role.IsCall() || s.node == p.soleRoot) && p.judge.source == finishedSpans:
			r.loss = causeLostAncestry
		}
	}
}

// strayCarrier is usage beneath a missing span.
type strayCarrier struct {
	start int64
	cutAt uint64
	// nextCut is the index of the next one that is beneath another missing span.
	nextCut int
}

type strayCarriers []strayCarrier

func (p *replay) strayCarriers() (strays strayCarriers) {
	for _, i := range p.ends {
		if s := &p.spans[i]; s.record != nil && s.record.isCarrier() && s.cutAt != 0 {
			strays = append(strays, strayCarrier{start: s.record.start.nanos, cutAt: s.cutAt})
		}
	}
	slices.SortFunc(strays, func(a, b strayCarrier) int { return cmp.Compare(a.start, b.start) })
	for i := len(strays) - 1; i >= 0; i-- {
		if strays[i].nextCut = i + 1; i+1 < len(strays) && strays[i+1].cutAt == strays[i].cutAt {
			strays[i].nextCut = strays[i+1].nextCut
		}
	}
	return strays
}

// beginDuring reports whether some may be beneath r. Those beneath the missing
// span that r itself is beneath are in plain sight.
func (strays strayCarriers) beginDuring(r *record, cutAt uint64) bool {
	i, _ := slices.BinarySearchFunc(strays, r.start.nanos, func(s strayCarrier, start int64) int { return cmp.Compare(s.start, start) })
	if i < len(strays) && strays[i].cutAt == cutAt {
		i = strays[i].nextCut
	}
	return i < len(strays) && strays[i].start <= r.end.nanos
}
