package genaiguard

import "github.com/genaiguard/genaiguard/internal/spanfacts"

// maxNesting is how many nested carriers are compared. Each walks all beneath it.
const maxNesting = 128

// walk adds up what is beneath one span.
type walk struct {
	*beneath
	*lists
	top *node
	// carrier is top's span, or nil when pruned spans are summed for whoever may ask.
	carrier    *span
	ownReach   reach
	witnessEnd instant
}

// gather fills b, which must be empty, for the ended span at top. It leaves the
// spans that keep counts, and have not left, in t.keepers.
func (t *traceTree) gather(top *node, b *beneath) {
	t.keepers = t.keepers[:0]
	s := top.Data.span
	w := walk{beneath: b, lists: t.lists, top: top, carrier: s, ownReach: ownReach(s.Role)}
	w.addChildren(top, 0, 0)
}

// addChildren also takes how many open GenAI spans the path has.
func (w *walk) addChildren(n *node, p path, openDepth int) {
	if past := n.Data.past; past != nil && (p.has(otherClock) || w.carrier == nil || !w.carrier.end.before(past.firstStart)) {
		w.addPast(&past.sums, p)
	}
	for child := range n.Children {
		if s := child.Data.span; s != nil && s.deferred && !child.Closed() {
			w.openCall = w.openCall || p.reach() <= w.ownReach // it stands for its calls
		}
		w.add(child, p.to(child), openDepth)
	}
}

func (w *walk) add(n *node, p path, openDepth int) {
	s, top := n.Data.span, w.carrier
	switch {
	case s != nil && !s.isPartOf(top, p):
		return
	case !n.Ended() && !p.has(otherClock) && top.end.tick < n.Data.began:
		return
	case s != nil && s.judged:
		if w.addSpan(n, p); s.height >= maxNesting {
			w.tooDeep = true
			return
		}
	case n.Data.role != spanfacts.Plain && !n.Ended(), s != nil:
		w.openCall = w.openCall || n.Data.role == spanfacts.Model && p.reach() <= w.ownReach
		w.unjudged = w.unjudged || s != nil && s.isCarrier()
		if openDepth++; openDepth > maxNesting {
			w.tooDeep = true
			return
		}
	}
	w.addChildren(n, p.through(n), openDepth)
}

// addSpan adds a judged span without its descendants.
func (w *walk) addSpan(n *node, p path) {
	s, top := n.Data.span, w.carrier
	isOwn := p.reach() <= w.ownReach
	if top != nil && top.sampled && !s.sampled {
		// What is not exported explains nothing on a span that is.
		w.unexported = w.unexported.Plus(s.standsFor)
		w.gap = w.gap || isOwn && (s.isCarrier() || s.silent)
		return
	}
	w.gap = w.gap || isOwn && (!p.has(behindCall) && (s.silent || s.Invalid != nil && s.Role.IsCall()) || s.LastStepOnly && !s.Failed)
	w.credited = w.credited || !p.has(behindCarrier) && s.Earlier != nil && !s.Earlier.Credited.IsZero()
	if top != nil && top.Role == spanfacts.Model && (s.isCarrier() || s.Role == spanfacts.Model) {
		w.mayBeSameReply = w.mayBeSameReply || s.ID == "" || s.ID == top.ID || s.scope.Name != top.scope.Name || s.process != top.process
		w.withoutOtherID = w.withoutOtherID || isOwn && s.ID != "" && s.ID == top.ID
	}
	if !s.isCarrier() && s.twin == nil || s.isTwinOf(w.top) {
		return
	}
	w.height = max(w.height, int(s.height)+1)
	w.hasEcho = w.hasEcho || s.remoteEcho
	if why := s.reasons[UsageDoubleCounted]; why != keptOnTop && (why != keptAbove || p.has(behindCarrier)) { // or it gave its counts to the top
		w.addReported(s, p)
	}
	if !s.left && !s.keep.Tokens.IsZero() {
		w.keepers = append(w.keepers, n)
	}

	counted := s.standsFor
	if s.twin != nil && (s.twin.node == nil || !s.twin.node.IsBeneath(w.top) && !w.top.IsBeneath(s.twin.node)) {
		if s.hadCounts() {
			counted = counted.Plus(s.twin.elsewhere)
		} else if isOwn && !p.has(behindCall) && top != nil && !top.Role.IsCall() {
			w.twinsOfSilent = w.twinsOfSilent.Plus(s.twin.elsewhere)
		}
	}
	asWritten := counted.Tokens
	if asWritten == s.whole.Tokens {
		asWritten = s.Written.Tokens
	}
	w.counted[p.reach()], w.asWritten[p.reach()] = w.counted[p.reach()].Plus(counted), w.asWritten[p.reach()].Plus(asWritten)
	w.distinct = w.distinct.Plus(s.standsFor.Tokens)
	if counted.Tokens.IsZero() {
		return
	}
	isReply := s.Role != spanfacts.Embedding
	w.hasReplies = w.hasReplies || isReply
	w.gap = w.gap || isOwn && !s.Role.IsCall()
	w.hasFreshTokens = w.hasFreshTokens || !s.isReplay()
	if top == nil {
		return
	}
	w.equalsOneCall = w.equalsOneCall || isReply && (matches(&top.reported, counted.Tokens) || matches(&top.reported, asWritten))
	if isOwn {
		w.addOwn(s, p, counted.Tokens)
	}
}

func (w *walk) addReported(s *span, p path) {
	if w.everySpan = w.everySpan.Plus(s.Written.Tokens); p.has(behindCarrier) {
		return
	}
	if w.nearest = w.nearest.Plus(s.Written.Tokens); w.witness.id == 0 || s.end.before(w.witnessEnd) {
		w.witness, w.witnessEnd = s.spanRef, s.end
	}
}

func (w *walk) addOwn(s *span, p path, counted tokens) {
	top := w.carrier
	if w.ownCalls++; w.ownCalls == 1 {
		w.ownModel = &s.outcome
	} else if w.ownModel != nil && w.ownModel.model() != s.model() {
		w.ownModel = nil
	}
	if !top.end.before(s.end) {
		w.endedFirst = w.endedFirst.Plus(counted)
	}
	w.notBehindAgent = w.notBehindAgent || !p.has(behindAgent)
	w.ofOtherScope = w.ofOtherScope || s.scope.Name != top.scope.Name || s.process != top.process
	w.withID = w.withID || s.ID != ""
	w.withSameID = w.withSameID || s.ID != "" && s.ID == top.ID
	w.withoutOtherID = w.withoutOtherID || s.Role != spanfacts.Model || s.ID == ""
}

// addPast adds pruned spans. Of what they were, it assumes what accuses nobody of
// being a separate call.
func (w *walk) addPast(past *sums, p path) {
	for r := range reachCount {
		at := max(r, p.reach())
		w.counted[at], w.asWritten[at] = w.counted[at].Plus(past.counted[r]), w.asWritten[at].Plus(past.asWritten[r])
		if at <= w.ownReach && !past.counted[r].Tokens.IsZero() {
			w.endedFirst, w.ownCalls = w.endedFirst.Plus(past.counted[r].Tokens), w.ownCalls+2
			w.notBehindAgent, w.ofOtherScope, w.withoutOtherID = w.notBehindAgent || !p.has(behindAgent), true, true
		}
	}
	w.height = max(w.height, min(past.height, 1))
	w.everySpan, w.distinct = w.everySpan.Plus(past.everySpan), w.distinct.Plus(past.distinct)
	if !p.has(behindCarrier) {
		w.nearest = w.nearest.Plus(past.nearest)
	}
	if w.witness.id == 0 {
		w.witness = past.witness
	}
	w.gap = w.gap || past.gap && p.reach() <= w.ownReach
	w.hasReplies, w.hasFreshTokens = w.hasReplies || past.hasReplies, w.hasFreshTokens || past.hasFreshTokens
	w.mayBeSameReply = w.mayBeSameReply || past.height > 0
}

// withPruned adds what a span and its own past mean to the spans above it.
func withPruned(earlier *sums, n *node) sums {
	w, p := walk{beneath: &beneath{sums: *earlier}, top: n.Parent, ownReach: nested}, path(0).to(n)
	if n.Data.span != nil {
		w.addSpan(n, p)
	}
	if n.Data.past != nil {
		w.addPast(&n.Data.past.sums, p.through(n))
	}
	return w.sums
}
