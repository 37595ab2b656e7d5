package genaiguard

import (
	"cmp"
	"slices"

	"github.com/genaiguard/genaiguard/internal/smallmap"
	"github.com/genaiguard/genaiguard/internal/spanfacts"
)

// replay puts finished spans through a judge: it begins them all, parents first,
// and ends them in the order of their timestamps.
type replay struct {
	workspace workspace
	judge     judge
	trace     *Trace
	unpackedEntries

	byID    smallmap.Map[uint64, int32] // 1 + the index of the span's first copy
	spans   []replayed                  // in step with entries
	records []record
	ends    []int32 // the distinct spans, by end
	placed  []int32 // the same, parents first
	path    []int32 // scratch for place
	// soleRoot adopts the strays that began no earlier than it did, at soleRootStart.
	soleRoot      *node
	soleRootStart int64

	afresh     bool // spans that have left are judged again
	waiting    int
	dangling   bool // some span's parent is missing
	incomplete bool // some span's children may be
}

// replayed is one entry's state during a replay.
type replayed struct {
	node    *node
	record  *record
	first   int32  // the copy of this span that counts
	parent  int32  // or -1
	cutAt   uint64 // the missing ancestor of a stray
	visited bool
	// leftAbove is the last to end of some carriers at or above it that have left.
	leftAbove *record
}

func newReplay(c *config) *replay {
	p := &replay{workspace: workspace{config: c}}
	p.judge.workspace, p.judge.calls = &p.workspace, new(callLog)
	return p
}

// maxReusedSpans is the largest trace whose memory serves the next one.
const maxReusedSpans = 4096

func (p *replay) reset() {
	p.judge.reset(maxReusedSpans)
	p.workspace.takeReady()
	p.byID.Clear(maxReusedSpans)
	p.clear()
	clear(p.records)
	clear(p.spans)
	p.trace, p.soleRoot, p.waiting = nil, nil, 0
	p.afresh, p.dangling, p.incomplete = false, false, false
	p.spans, p.records, p.ends, p.placed = p.spans[:0], p.records[:0], p.ends[:0], p.placed[:0]
}

func (p *replay) run(t *Trace, from source, early bool) {
	j := &p.judge
	p.trace, j.source, j.hurried = t, from, early
	p.unpack(&t.stored)
	p.index()
	if !t.hasGenAI {
		for _, i := range p.ends {
			p.place(i) // only for the shape of the tree
		}
		return
	}
	p.makeRecords()
	if from == finishedSpans {
		p.placeSoleRoot()
	}
	for _, i := range p.ends {
		p.place(i)
	}
	p.noteLosses()
	p.restoreEarlierRounds()

	for _, i := range p.ends {
		if s := &p.spans[i]; s.record == nil {
			j.endPlain(s.node, 0)
		} else {
			j.end(s.node, s.record, 0)
		}
	}
	j.judgeWoken()
}

// index finds each span's first copy and its parent, and sorts the spans by end.
func (p *replay) index() {
	entries := p.entries
	p.spans = slices.Grow(p.spans, len(entries))[:len(entries)]
	for i := range entries {
		e := &entries[i]
		if e.id != 0 {
			if other := p.byID.At(e.id); *other == 0 || p.prefers(e, &entries[*other-1]) {
				*other = int32(i + 1)
			}
		}
		if e.is(traitWaits) {
			p.waiting++
		}
		p.incomplete = p.incomplete || e.is(traitIncomplete)
	}
	repeats := p.byID.Len() < len(entries)
	for i := range entries {
		e, s := &entries[i], &p.spans[i]
		if s.first = int32(i); repeats && e.id != 0 {
			s.first = p.byID.Get(e.id) - 1
		}
		if int(s.first) == i {
			s.parent = p.byID.Get(e.parent) - 1
			p.dangling = p.dangling || s.parent < 0 && e.kind == localParent
			p.ends = append(p.ends, int32(i))
		}
	}
	slices.SortFunc(p.ends, func(a, b int32) int {
		x, y := &entries[a], &entries[b]
		if x.end != y.end {
			return cmp.Compare(x.end, y.end)
		}
		return cmp.Or(cmp.Compare(y.start, x.start), cmp.Compare(x.id, y.id), cmp.Compare(a, b))
	})
}

// prefers chooses between two copies of a span, so that their order does not
// matter. Of arriving spans the first has set the verdict, and stands.
func (p *replay) prefers(e, other *entry) bool {
	return p.judge.source == finishedSpans &&
		cmp.Or(cmp.Compare(e.usage().Sum(), other.usage().Sum()), cmp.Compare(e.end, other.end)) > 0
}

func (e *entry) usage() tokens {
	if e.facts == nil || e.is(traitUnsampled) {
		return tokens{}
	}
	return e.facts.Usage
}

func (p *replay) makeRecords() {
	needsRecord := func(e *entry) bool {
		return e.facts != nil || e.is(traitWaits) || e.verdict != nil || e.kind != localParent
	}
	count := 0
	for _, i := range p.ends {
		if needsRecord(&p.entries[i]) {
			count++
		}
	}
	p.records = slices.Grow(p.records, count)
	for _, i := range p.ends {
		if e := &p.entries[i]; needsRecord(e) {
			p.records = p.records[:len(p.records)+1]
			p.spans[i].record = &p.records[len(p.records)-1]
			p.fill(p.spans[i].record, e)
		}
	}
}

func (p *replay) fill(r *record, e *entry) {
	if e.facts != nil {
		r.Facts = *e.facts
	}
	r.spanRef, r.scope = spanRef{e.id, e.name}, e.scope
	r.sampled, r.remoteEcho = !e.is(traitUnsampled), e.is(traitEchoes)
	// At one timestamp, what ends there is over before what starts there begins.
	// A span of no length overlaps both.
	r.start, r.end = instant{e.start, 3}, instant{e.end, 2}
	if e.start >= e.end {
		r.start.tick, r.end.tick = 1, 4
	}
	if p.judge.source != arrivingSpans || e.is(traitWaits) || p.afresh {
		return
	}
	r.left = true
	if e.verdict != nil {
		r.verdict = *e.verdict
	} else if r.isCarrier() {
		r.keep, r.counted, r.credit = r.Usage, r.Usage, r.Usage
	}
	r.judged = true
}

// placeSoleRoot places the root first, so that strays can be put beneath it.
func (p *replay) placeSoleRoot() {
	if !p.dangling {
		return
	}
	root := int32(-1)
	for _, i := range p.ends {
		if p.entries[i].kind == noParent {
			if root >= 0 {
				return
			}
			root = i
		}
	}
	if root >= 0 {
		p.place(root)
		p.soleRoot, p.soleRootStart = p.spans[root].node, p.entries[root].start
	}
}

// place begins a span after its ancestors. It cuts a cycle where it closes.
func (p *replay) place(i int32) {
	path := p.path[:0]
	for ; i >= 0 && !p.spans[i].visited; i = p.spans[i].parent {
		p.spans[i].visited = true
		path = append(path, i)
	}
	if i >= 0 && p.spans[i].node == nil {
		p.spans[path[len(path)-1]].parent, p.dangling = -1, true
	}
	for _, i := range slices.Backward(path) {
		e, s, j := &p.entries[i], &p.spans[i], &p.judge
		var parent *node
		if s.parent >= 0 {
			parent, s.cutAt = p.spans[s.parent].node, p.spans[s.parent].cutAt
		} else if e.kind == localParent {
			s.cutAt = e.parent
		}
		role := spanfacts.Plain
		if e.facts != nil {
			role = e.facts.Role
		}
		if j.root = p.soleRoot; e.start < p.soleRootStart {
			j.root = nil
		}
		s.node, p.placed = j.begin(e.id, parent, e.kind, role), append(p.placed, i)
	}
	p.path = path
}

// restoreEarlierRounds tells the judge what earlier rounds and earlier guards
// settled, before any span that depends on it is judged.
func (p *replay) restoreEarlierRounds() {
	j := &p.judge
	for i := range p.records {
		r := &p.records[i]
		if keeper := r.twinKeeper(); keeper != 0 {
			j.calls.twins.noteAbsorbed(keeper, r.scope)
		}
	}
	for _, i := range p.ends {
		n, r := p.spans[i].node, p.spans[i].record
		if r != nil && n.Data.root {
			n.Data.outlived = r.end.nanos < p.entries[p.ends[len(p.ends)-1]].end
		}
		if r == nil || !r.left {
			continue
		}
		n.Data.record, r.node = r, n
		switch {
		case r.duplicateOf != 0:
			j.notePair(n, r)
		case r.Role.IsCall() && !r.counted.Plus(r.keep).IsZero():
			j.calls.twins.add(r)
		}
		if !r.credit.IsZero() {
			j.addCreditor(r)
		}
	}
}
