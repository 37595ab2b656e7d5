package genaiguard

import "github.com/genaiguard/genaiguard/internal/spanfacts"

// This file holds the usage rules, once, for every interface. They see one span
// and a tally of what is beneath it; when to ask them is the judge's business.

// situation is what the rules know of a carrier's surroundings.
type situation struct {
	beneath *tally
	// early says that spans beneath it are unfinished. genAIOpen says that GenAI
	// spans are among those, and genAIBeneath that any are beneath it at all.
	early, genAIOpen, genAIBeneath bool
	// idSeen says that a call judged before it has its response id.
	idSeen bool
}

// divideUsage decides what a carrier keeps, given what is counted beneath it.
// Finding the collision is structural; the numbers only choose the repair.
func divideUsage(r *record, accounting Accounting, s situation) {
	b := s.beneath
	own, delegated := b.distinct()
	if r.Role == spanfacts.Tool || r.Role == spanfacts.Embedding {
		own, delegated = own.Plus(delegated), tokens{}
	}
	counted := own.Plus(delegated)
	r.beneath, r.witness, r.movesCost = counted, b.witness, b.has(signCost)
	keepsAll := false

	switch {
	case r.settledEarlier(), b.has(signCredited):
		r.keep, r.counted = r.Usage, r.Usage
		return
	case r.IsAggregate, r.remoteEcho:
		r.flagDoubleCounted(causeDeclared)
	case accounting == LeafOnly && !b.reported.IsZero():
		r.beneath = b.nearest
		r.flagDoubleCounted(causeLeafOnly)
	case counted.IsZero() && b.has(signEcho) && matches(r.Usage, b.nearest):
		r.beneath = b.nearest
		r.flagDoubleCounted(causeRepeat)
	case counted.IsZero():
		keepsAll = true
	case repeats(r.Usage, own, counted, b):
		r.flagDoubleCounted(causeRepeat)
	case r.Role == spanfacts.Model && accounting != RootOnly && isSeparateCall(r, own, s):
		keepsAll = true
	case own.IsZero() && !s.genAIOpen && accounting != RootOnly:
		keepsAll = true
		if b.has(signNotEmbedding) {
			r.excess = r.Usage
			r.flagAmbiguous(causeNoOwnCalls)
		}
	default:
		if divideExcess(r, accounting, own, counted, s); r.end.before(b.until) {
			r.flagAmbiguous(causeLateCalls) // they were added up before its end was known
		}
	}

	if keepsAll {
		r.keep = r.Usage
		if s.early && s.genAIBeneath {
			r.flagAmbiguous(causeEarly)
		}
	}
	r.counted, r.credit = r.keep, r.keep
}

// repeats reports whether p is a sum that some framework would make of what is beneath.
func repeats(p, own, counted tokens, b *tally) bool {
	return matches(p, own) || matches(p, counted) || matches(p, b.own) || matches(p, b.counted()) ||
		!b.has(signRepaired) && (matches(p, b.reported) || matches(p, b.nearest))
}

// matches compares a bare total with any sum. Input and output counts match only
// their like: a bare total beneath them cannot take their place in a dashboard.
func matches(p, sum tokens) bool { return p == sum || p.Bare > 0 && p.Bare == sum.Sum() }

// isSeparateCall tells a call that happens to be the parent of others from a
// second layer of instrumentation around them.
func isSeparateCall(r *record, own tokens, s situation) bool {
	return own.IsZero() || r.ID != "" && !s.idSeen && !s.beneath.has(signUnidentified)
}

// divideExcess handles a carrier whose numbers match nothing beneath it. The
// excess is real where a call is known to be missing. Otherwise it is taken for a
// running total, an unbilled retry, a local estimate or a sum of sums.
func divideExcess(r *record, accounting Accounting, own, counted tokens, s situation) {
	gap := accounting == Remainder || s.beneath.has(signGap) || own.Bare > 0 && r.Usage.Bare == 0
	// A total that cannot hold the delegated tokens is waiting for its open calls.
	awaitsCalls := s.genAIOpen && !counted.Less(r.Usage).IsZero()
	explained := counted
	if (gap || awaitsCalls) && accounting != RootOnly {
		explained = own
	}
	if r.Usage.Bare > 0 {
		explained = tokens{Bare: explained.Sum()}
	}
	r.excess = r.Usage.Less(explained)

	innerLayerMissedPart := r.Role.IsCall() || r.Role == spanfacts.Tool
	mayMissCall := s.beneath.has(signUncovered) || s.genAIOpen
	outputCutShort := r.Usage.Bare == 0 && r.Usage.In == own.In && r.Usage.Out*10 > own.Out*11
	switch {
	case r.excess.IsZero() && mayMissCall && (s.beneath.has(signNested) || own != s.beneath.own):
		// If the total leaves out the nested calls, it may hold the unreported one.
		r.flagAmbiguous(causeHiddenGap)
	case r.excess.IsZero():
		r.flagDoubleCounted(causeCovered)
	case s.early:
		r.keep = r.excess
		if s.genAIBeneath {
			r.flagAmbiguous(causeEarly)
		}
	case gap, innerLayerMissedPart, outputCutShort, accounting == RootOnly:
		r.keep = r.excess
		r.flagAmbiguous(causeExcessKept)
	default:
		r.flagAmbiguous(causeExcessDropped)
	}
}

// doubtIfLossy flags tokens that might be on a span which the judge has lost sight of.
func doubtIfLossy(r *record) {
	if r.loss != noCause && !r.keep.IsZero() && !r.settledEarlier() {
		r.flagAmbiguous(r.loss)
	}
}

// yieldToTop strips a carrier because RootOnly keeps one above it.
func yieldToTop(r, top *record) {
	r.verdict = verdict{broken: r.broken &^ (1 << UsageAmbiguous), toolID: r.toolID, summary: r.summary, total: r.total}
	r.beneath, r.witness, r.movesCost = top.Usage, top.spanRef, top.HasCost
	r.flagDoubleCounted(causeRootOnly)
}

// judgeAlone applies the rules that need no other span.
func judgeAlone(r *record, c *config) {
	if r.sampled && r.hasInvalidCount() {
		r.broken.add(UsageInvalid)
	}
	if r.isCarrier() && !r.Role.IsCall() {
		r.broken.add(UsageOnStructuralSpan)
		if c.rulesBy[Strip].has(UsageOnStructuralSpan) {
			r.keep, r.counted, r.credit = tokens{}, tokens{}, tokens{}
		}
	}
}

// areTwins reports whether two overlapping calls, neither above the other, are
// one call that two layers traced.
func areTwins(first *twinCandidate, second *record) bool {
	switch {
	case first.usage != second.Usage, first.role != second.Role:
		return false
	case first.responseID != "" && second.ID != "":
		return first.responseID == second.ID
	default:
		modelsDiffer := first.requestModel != "" && second.HasRequestModel && first.requestModel != second.Model
		return first.scope != second.scope && !modelsDiffer
	}
}

// canUseCredit reports whether a late descendant is part of what its creditor
// left with.
func canUseCredit(r, creditor *record, behindTool bool) bool {
	switch {
	case creditor.Role == spanfacts.Tool, creditor.Role == spanfacts.Embedding:
		return true
	case behindTool, r.Role == spanfacts.Embedding:
		return false
	case r.Role == spanfacts.Agent:
		// An agent with more than the whole of its parent reports other calls.
		return r.Usage.Less(creditor.Usage).IsZero()
	default:
		bothCalls := r.Role == spanfacts.Model && creditor.Role == spanfacts.Model
		return !bothCalls || r.ID == "" || creditor.ID == "" || r.ID == creditor.ID || r.Usage == creditor.Usage
	}
}

// useCredit makes a late descendant give up what its creditor has counted already.
func useCredit(r, creditor *record) {
	r.credited = r.keep.Min(creditor.credit)
	if r.credited.IsZero() {
		return
	}
	creditor.credit = creditor.credit.Less(r.credited)
	creditor.counted = creditor.counted.Less(r.credited) // r stands for them from now on
	r.keep = r.keep.Less(r.credited)
	r.beneath, r.witness = r.credited, creditor.spanRef
	r.movesCost = r.movesCost || creditor.HasCost && r.keep.IsZero()
	r.flagDoubleCounted(causeCredit)
}

// bearsOnUsage is false for a span that contributes nothing, as most tool spans do.
func bearsOnUsage(r *record) bool {
	return r.Role == spanfacts.Model || !r.Usage.IsZero() || r.HasCost || r.Rare != nil || r.broken.has(UsageAmbiguous)
}

// contribute fills t with what a judged span means to its ancestors. Silence is
// whether nothing is counted beneath it.
func contribute(t *tally, r *record, silence bool) {
	earlier := r.brokeEarlier()
	invalid := r.hasInvalidCount() || earlier.has(UsageInvalid)
	unreported := r.Role == spanfacts.Model && !r.carried() && silence

	if unreported || r.isCarrier() {
		t.since, t.until = r.start, r.start
	}
	set := func(sign signs, condition bool) {
		if condition {
			t.signs |= sign
		}
	}
	set(signCost, r.HasCost && r.sampled)
	set(signGap|signUncovered, unreported && (!r.Failed || !r.sampled))
	set(signSilent, unreported && !r.Failed && r.sampled)
	set(signUsage, r.carried() || invalid)
	set(signAmbiguous, (r.broken|earlier).has(UsageAmbiguous) || invalid)
	set(signPartial, r.early || r.uncertain)
	set(signRepaired, earlier&collisionRules != 0 && (!r.isCarrier() || r.settledEarlier()))
	set(signCredited, r.wasCredited())
	if !r.isCarrier() {
		return
	}

	t.own, t.kept, t.reported, t.nearest, t.witness = r.counted, r.keep, r.Usage, r.Usage, r.spanRef
	if r.duplicateOf != 0 {
		t.twinned = r.counted
	}
	set(signEcho, r.remoteEcho)
	if !r.counted.IsZero() {
		set(signGap, !r.Role.IsCall())
		set(signNested, r.Role == spanfacts.Tool)
		set(signUnidentified, r.Role != spanfacts.Model || r.ID == "")
		set(signNotEmbedding, r.Role != spanfacts.Embedding)
	}
	if r.Role == spanfacts.Embedding || r.Role == spanfacts.Agent {
		t.cross(markDelegates)
	}
}

// delegates reports whether the tokens behind a span are delegated ones.
func delegates(role spanfacts.Role, carried bool) bool {
	return role == spanfacts.Tool && !carried || role == spanfacts.Agent && carried
}

// cover changes a tally of what is beneath a carrier into what its ancestors see.
func cover(t *tally, carrier *record) {
	t.nearest, t.witness = tokens{}, spanRef{}
	t.signs &^= signCredited | signUncovered
	if carrier.Role == spanfacts.Model {
		t.signs &^= signGap // an inner layer's silence: this span reports the call
	}
}

// summarise gives a local root its summary, from the tally of it and all beneath.
func summarise(root *record, whole *tally, traceHasUsage bool) {
	switch {
	case !root.sampled:
	case !whole.has(signUsage):
		if whole.has(signSilent) && !whole.has(signPartial) && !traceHasUsage {
			root.broken.add(UsageMissing)
		}
	case whole.has(signPartial), whole.kept.Bare > 0:
		root.summary = partialSummary
	case whole.has(signAmbiguous):
		root.summary = ambiguousSummary
	default:
		root.summary, root.total = exactSummary, usageOf(whole.kept)
	}
}
