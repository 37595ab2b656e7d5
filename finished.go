package genaiguard

// This file says when finished spans are judged: children first, and those that
// arrive over time as soon as nothing that is missing could matter.

import (
	"cmp"
	"math"
	"slices"

	"github.com/genaiguard/genaiguard/internal/packed"
	"github.com/genaiguard/genaiguard/internal/spanfacts"
)

// finishedTrace is a Trace, unpacked into the tree that the rules read.
type finishedTrace struct {
	traceTree
	// entries is in the order of Add, and byEnd has each distinct span once.
	entries []entry
	byEnd   []*entry
	// childrenFirst is the nodes that have a span, each after its descendants.
	childrenFirst []*node
	// spans is memory for the entries, of which the first used are in use.
	spans []*span
	used  int
	// arrived is the spans that have just been read, and so need no unpacking.
	arrived []entry
	// bytes is memory for what is packed.
	bytes []byte
}

func (t *finishedTrace) newSpan() *span {
	if t.used++; t.used > len(t.spans) {
		t.spans = append(t.spans, new(span))
	}
	return t.spans[t.used-1]
}

// entryOf relies on a finished span's tick being its index.
func (t *finishedTrace) entryOf(n *node) *entry { return &t.entries[n.Data.began] }

func (t *finishedTrace) clear() {
	for _, s := range t.spans[:t.used] {
		s.clear()
	}
	clear(t.arrived)
	t.arrived, t.used = t.arrived[:0], 0
	if t.recents == nil {
		return // it was never unpacked
	}
	t.reset()
	clear(t.entries)
	t.entries, t.byEnd, t.childrenFirst, t.recents = t.entries[:0], t.byEnd[:0], t.childrenFirst[:0], nil
}

// unpack reads the spans, adds those that have arrived since, and builds their tree.
func (t *finishedTrace) unpack(facts string, forgottenUntil int64) error {
	c, newSpan := packed.Reader(facts), t.newSpan
	for unread := len(facts); unread > 0; unread = len(c.Unread()) {
		t.entries = append(t.entries, entry{})
		e := &t.entries[len(t.entries)-1]
		e.code(&c, newSpan)
		e.size = unread - len(c.Unread())
		if e.span != nil {
			e.span.derive()
		}
	}
	t.entries = append(t.entries, t.arrived...)
	for i := range t.entries {
		e := &t.entries[i]
		e.first = i
		if e.span != nil {
			e.complete(forgottenUntil)
		}
	}
	t.idsIncomplete = forgottenUntil != 0
	t.addNodes()
	t.link()
	return c.Err()
}

// complete fills in what a span has in common with its entry.
func (e *entry) complete(forgottenUntil int64) {
	s := e.span
	// At one timestamp, what ends there is over before what starts there begins.
	// A span of no length overlaps both.
	s.spanRef, s.start, s.end = spanRef{e.id, e.name}, instant{e.start, 3}, instant{e.end, 2}
	if e.start >= e.end {
		s.start.tick, s.end.tick = 1, 4
	}
	switch {
	case forgottenUntil != 0 && e.start <= forgottenUntil:
		s.lost = forgottenTrace
	case e.incomplete && !s.Role.IsCall():
		s.lost = descendantsElsewhere
	}
}

// addNodes gives each distinct span a node. Of two copies the larger counts, so that
// their order does not matter, unless the first may have left with its verdict.
func (t *finishedTrace) addNodes() {
	repeats := false
	for i := range t.entries {
		e := &t.entries[i]
		if e.id != 0 {
			e.node = t.Find(e.id)
		}
		if e.node == nil {
			e.node = t.Add(e.id, nil)
		} else if repeats = true; t.mayGrow || !e.outranks(t.entryOf(e.node)) {
			continue
		}
		e.node.Data.began = uint64(i)
	}
	for i := range t.entries {
		if e := &t.entries[i]; repeats && t.entryOf(e.node) != e {
			e.first = int(e.node.Data.began)
		} else {
			t.byEnd = append(t.byEnd, e)
		}
	}
	slices.SortFunc(t.byEnd, func(a, b *entry) int {
		if a.end != b.end {
			return cmp.Compare(a.end, b.end)
		}
		return cmp.Or(cmp.Compare(b.start, a.start), cmp.Compare(a.id, b.id), cmp.Compare(a.first, b.first))
	})
}

func (e *entry) outranks(other *entry) bool {
	return cmp.Or(cmp.Compare(e.usage().Sum(), other.usage().Sum()), cmp.Compare(e.end, other.end)) > 0
}

// link puts each node beneath its parent, and ends them in the order of their times.
// A cycle is cut above the last of its spans to end.
func (t *finishedTrace) link() {
	var missing []*node
	for _, e := range t.byEnd {
		n := e.node
		if n.Data.root, n.Data.sampled = e.isRoot(), e.span == nil || e.span.sampled; e.remoteParent {
			n.Data.via = otherClock
		}
		n.Data.toolLoop = spanfacts.IsToolLoop(e.name)
		if e.parent == 0 {
			continue
		}
		parent := t.Find(e.parent)
		if parent == nil && !e.remoteParent {
			parent = t.addMissing(e.parent, nil)
			missing = append(missing, parent)
		}
		if parent != nil {
			n.Attach(parent)
		}
	}
	if missing != nil {
		t.adopt(missing)
	}
	for _, n := range missing {
		t.End(n)
	}
	for _, e := range t.byEnd {
		if t.End(e.node); e.span != nil {
			t.noteEnded(e.node, e.span, missing != nil)
		}
		for n := e.node; n != nil && n.Closed(); n = n.Parent {
			if n.Data.span != nil {
				t.childrenFirst = append(t.childrenFirst, n)
			}
		}
	}
}

// adopt puts missing spans beneath the root of the trace, if it has just one and
// their children did not begin before it.
func (t *finishedTrace) adopt(missing []*node) {
	var roots, remoteRoots []*entry
	for _, e := range t.byEnd {
		if e.parent == 0 {
			roots = append(roots, e)
		} else if e.remoteParent && e.node.Parent == nil {
			remoteRoots = append(remoteRoots, e)
		}
	}
	if roots == nil && !t.mayGrow {
		roots = remoteRoots
	}
	for _, n := range missing {
		began := int64(math.MaxInt64)
		for child := range n.Children {
			began = min(began, t.entryOf(child).start)
		}
		if len(roots) == 1 && (t.mayGrow || roots[0].start <= began) {
			n.Attach(roots[0].node)
		}
	}
}

// restore gives the spans that have left their verdicts back.
func (t *finishedTrace) restore(verdicts []byte) error {
	c := packed.Reader(string(verdicts))
	t.rootMayCome = true
	for i := range t.entries {
		e, s := &t.entries[i], t.entries[i].span
		if s == nil || e.first != i {
			continue
		}
		if s.left = !e.waits; e.waits && c.Unread() != "" {
			var l links
			if c.Bools(&s.left); s.left {
				s.codeVerdict(&c, &l)
			}
			t.restoreLinks(e.node, &l)
		}
		s.judged = s.left
		t.rootMayCome = t.rootMayCome && (!s.left || e.parent != 0)
	}
	return c.Err()
}

func (t *finishedTrace) restoreLinks(n *node, l *links) {
	s := n.Data.span
	if s.twin != nil && l.twinID != 0 {
		s.twin.node = t.Find(l.twinID)
	}
	if s.silent && !s.unreported {
		t.silent = append(t.silent, n)
	}
	if l.listed {
		t.listReply(n, t.replyAt(n))
		s.reply.absorbed, s.reply.figures = l.absorbed, s.reply.Max(l.figures)
	}
}

// packVerdicts is the reverse of restore. The caller must copy the result.
func (t *finishedTrace) packVerdicts() []byte {
	c := packed.Writer(t.bytes[:0])
	for i := range t.entries {
		e, s := &t.entries[i], t.entries[i].span
		if !e.waits || e.first != i {
			continue
		}
		if c.Bools(&s.left); !s.left {
			continue
		}
		l := links{listed: s.reply != nil}
		if l.listed {
			t.recents.mu.Lock()
			l.absorbed, l.figures = slices.Clone(s.reply.absorbed), s.reply.figures
			t.recents.mu.Unlock()
		}
		if s.twin != nil && s.twin.node != nil {
			l.twinID = s.twin.node.ID
		}
		s.codeVerdict(&c, &l)
	}
	t.bytes = c.Written()
	return t.bytes
}

// patience is how much longer a caller can hold its spans.
type patience uint8

const (
	// justArrived lets only the spans leave that have nothing to wait for.
	justArrived patience = iota
	// quiet lets all leave but those that a missing span may matter to.
	quiet
	over
	// cutShort is over, before the trace was quiet.
	cutShort
)

// settle judges the spans that may leave, and returns them, children first.
func (t *finishedTrace) settle(p patience) (leaving []*node) {
	leaving = t.childrenFirst[:0]
	for _, n := range t.childrenFirst {
		s := n.Data.span
		if s.left || p < over && !t.judgeIfReady(n, p) {
			continue
		}
		if p == cutShort && s.lost == nil {
			s.lost = hurried
		}
		if leaving = append(leaving, n); p >= over {
			t.judge(n, false)
		}
	}
	for _, n := range leaving {
		var evidence toolEvidence
		if n.Data.span.hasToolID() {
			evidence = t.toolEvidenceOf(n)
		}
		t.conclude(n, &evidence)
	}
	return leaving
}

func (t *finishedTrace) judgeIfReady(n *node, p patience) bool {
	s := n.Data.span
	if t.config.accounting == RootOnly && p == justArrived && s.isCarrier() || s.hasToolID() && p == justArrived && !t.isIDSettled(n) {
		return false
	}
	var b beneath
	v := t.assess(n, &b, false)
	if n.Data.root && !s.dependsOnBeneath() {
		t.gather(n, &b)
	}
	inDoubt := v.why != nil && v.why.rule == UsageAmbiguous
	switch {
	case b.unjudged, b.openCall, v.why == mayBeRunningTotal && n.Parent.Data.missing:
		return false
	case (inDoubt || !v.keep.Tokens.IsZero()) && !s.settledEarlier() && t.mayJoinOthers(n):
		return false
	case p == justArrived && (inDoubt || !t.isUsageSettled(n, &v, &b)):
		return false
	case t.config.accounting == RootOnly:
		t.judge(n, false)
	default:
		t.uphold(n, &v, &b)
	}
	return true
}

func (t *finishedTrace) isIDSettled(n *node) bool {
	e := t.toolEvidenceOf(n)
	return e.issued || e.repeated || isPlaceholderID(&n.Data.span.reported) || t.staysUnverified(n, &e)
}

// isUsageSettled reports whether a verdict that is not in doubt can stand, whatever
// else may arrive.
func (t *finishedTrace) isUsageSettled(n *node, v *verdict, b *beneath) bool {
	s := n.Data.span
	explained := v.why == repeatsBeneath || v.why == declaredCopy || v.why == notBilled || s.settledEarlier()
	switch {
	case n.Data.root && (!explained && !s.Role.IsCall() || len(t.silent) > 0 || s.lost != nil):
		return false // its summary may gain by waiting
	case isSilent(&s.reported, b):
		return t.hasRootAbove(n)
	case explained, !s.isCarrier():
		return true
	case !s.Role.IsCall(), s.lost != nil:
		return false
	}
	for above, p := range pathsFrom(n) {
		if a := above.Data.span; wentBefore(above, p, s) && !a.standsFor.Tokens.IsZero() && a.standsFor.Tokens != v.keep.Tokens {
			return false // more spans may bear that one out
		}
	}
	return true
}
