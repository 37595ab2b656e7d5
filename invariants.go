package genaiguard

// This file holds the usage rules, once, for every interface. Each takes evidence
// that it cannot change, and returns a verdict. A carrier is a span with any figure.

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/genaiguard/genaiguard/internal/spanfacts"
)

const (
	moveUsage      = "Record usage only on the span of the model call, or put this span's copy under ${prefix}*."
	traceEveryCall = "Give each model call a span with its own usage, and remove the usage from this one."
	oneLayer       = "Two instrumentations trace this call: turn one off, or let only one record usage."
	waitLonger     = "End the spans beneath a span before it, or remove the usage from the span above."
	againstBeneath = "reports $usage, while the spans beneath it, such as $witness, report $counted"
)

// A span by itself

var (
	invalidCount = &reason{UsageInvalid, "has $invalid, which is not counted",
		"Write a whole number from 0 to 1000000000000, or leave the attribute out."}
	understated = &reason{UsageUnderstated, "reports $written, which leaves out cached or reasoning tokens; with them it is $usage",
		"Include cached tokens in the input count, and reasoning tokens in the output count."}
	unexplainedTotal = &reason{UsageAmbiguous, "reports $usage, and a total of $total that no cached or reasoning count explains",
		"Make the input and output counts add up to the total."}
	structuralUsage = &reason{UsageOnStructuralSpan, "reports $usage although it is no model call", moveUsage}
)

// makeWhole puts the cache in the input and the reasoning in the output, where the
// span or its dialect shows them to be apart.
func makeWhole(f *spanfacts.Facts) figures {
	whole := f.Written
	if whole.In+whole.Out == 0 || wasMadeWhole(f) {
		return whole
	}
	cache, reasoning, beyond := whole.Cache(), whole.Reasoning, f.Total-whole.In-whole.Out
	if f.CacheApart || cache > whole.In || beyond == cache && cache != reasoning || beyond == cache+reasoning {
		whole.In, beyond = whole.In+cache, beyond-cache
	}
	switch {
	case beyond > 0 && isGemini(f): // its total has the thoughts, whether or not it counts them
		whole.Out += beyond
	case f.ReasoningApart, reasoning > whole.Out, beyond == reasoning:
		whole.Out += reasoning
	}
	return whole
}

func wasMadeWhole(f *spanfacts.Facts) bool {
	e := f.Earlier
	return e != nil && (e.MadeWhole || e.Own || !e.Credited.IsZero() || e.DuplicateOf.IsValid())
}

func isGemini(f *spanfacts.Facts) bool {
	if model := strings.ToLower(f.Model); strings.Contains(model, "gemini") || strings.Contains(model, "claude") {
		return strings.Contains(model, "gemini") // Vertex AI serves both
	}
	provider := strings.ToLower(f.Provider)
	return strings.Contains(provider, "gemini") || strings.Contains(provider, "vertex") ||
		strings.Contains(provider, "google") || strings.HasPrefix(provider, "gcp.")
}

// judgeAlone returns the faults that need no other span. A count that the span
// does not keep is not at fault for being understated or short of its total.
func judgeAlone(s *reported, keepsCounts bool) (faults [4]*reason) {
	if s.Invalid != nil {
		faults[0] = invalidCount
	}
	if !s.whole.Tokens.IsZero() && !s.Role.IsCall() {
		faults[1] = structuralUsage
	}
	if keepsCounts && s.whole.Tokens != s.Written.Tokens {
		faults[2] = understated
	}
	if keepsCounts && s.Total > s.whole.Sum() && !wasMadeWhole(&s.Facts) {
		faults[3] = unexplainedTotal
	}
	return faults
}

// A span above others

var (
	repeatsBeneath = &reason{UsageDoubleCounted,
		"reports $usage that are already reported beneath it, as on span $witness", moveUsage}
	coveredBeneath = &reason{UsageDoubleCounted, againstBeneath, moveUsage}
	repeatsDetails = &reason{UsageDoubleCounted,
		"reports cost, cached or reasoning tokens that are already reported beneath it, as on span $witness", moveUsage}
	declaredCopy = &reason{UsageDoubleCounted, "reports $usage that are marked as a copy of usage reported elsewhere", moveUsage}
	notBilled    = &reason{UsageDoubleCounted, "reports $usage for a request that only counts tokens, and is not billed",
		"Do not record the answer to such a request as usage."}
	leftToOpenCalls = &reason{UsageDoubleCounted,
		"reports $usage and had to leave before its model calls, which will report them", moveUsage}

	noOwnCalls = &reason{UsageAmbiguous,
		againstBeneath + " for delegated work; its own calls have no spans, so it keeps its tokens", traceEveryCall}
	lessThanCalls = &reason{UsageAmbiguous,
		againstBeneath + "; its tokens may be for other calls, and are not counted", traceEveryCall}
	excessKept = &reason{UsageAmbiguous,
		againstBeneath + "; nothing explains $excess, which are counted as an unreported call", traceEveryCall}
	excessDropped = &reason{UsageAmbiguous, againstBeneath + "; nothing explains $excess, which are not counted", traceEveryCall}
	mayBeOnTwins  = &reason{UsageAmbiguous,
		"reports $usage above calls without usage, such as $witness, whose tokens may be on other spans; it keeps its own", oneLayer}
	equalWithOtherID = &reason{UsageAmbiguous,
		againstBeneath + " under another response id; it may be a wrapper or a separate call, and keeps its tokens",
		"Give a wrapper the id of its call or no usage, and do not start a call in the context of the one before."}
	callsNeverEnded = &reason{UsageAmbiguous, "reports $usage above a model call that had not ended at shutdown, so it keeps them",
		"End every span before the provider is shut down."}
	nestedTooDeep = &reason{UsageAmbiguous, "reports $usage above more than 128 nested spans with usage, which are not compared",
		"Do not start each span in the context of the one before."}
)

// judgeUsage decides what a carrier keeps, given what is counted beneath it. Final
// says that calls which are still open will never report.
func judgeUsage(s *reported, b *beneath, accounting Accounting, final bool) verdict {
	usage := s.whole
	if b.isEmpty() && s.Role != spanfacts.Unbilled && !s.IsAggregate && !s.remoteEcho {
		return verdict{keep: usage}
	}
	own, all := b.within(ownReach(s.Role)), b.within(delegated)
	gap := b.gap || b.openCall && (final || s.Role.IsCall()) || own.Bare > 0 && usage.Bare == 0

	var keep figures
	var excess tokens
	var why *reason
	switch {
	case s.settledEarlier(), b.credited:
		keep = usage
	case s.Role == spanfacts.Unbilled:
		why = notBilled
	case s.IsAggregate, s.remoteEcho:
		keep.Cost, why = unreportedIn(all, usage).Cost, declaredCopy
	case accounting == LeafOnly && !b.everySpan.IsZero():
		keep.Details, why = usage.Details.Less(all.Details), coveredBeneath
	case all.Tokens.IsZero() && b.hasEcho && matches(s, b.nearest):
		why = repeatsBeneath
	case b.openCall && !gap && accounting != RootOnly && !repeats(s, b):
		excess, why = usage.Tokens.Less(all.Tokens), leftToOpenCalls
	case all.Tokens.IsZero() && b.tooDeep && (!s.Role.IsCall() || !b.everySpan.IsZero()):
		why = nestedTooDeep
	case all.Tokens.IsZero() && b.openCall && final:
		keep, excess, why = usage, usage.Tokens, callsNeverEnded
	case !b.twinsOfSilent.IsZero() && matches(s, own.Tokens.Plus(b.twinsOfSilent.Tokens)):
		keep.Details, why = usage.Less(own.Plus(b.twinsOfSilent)).Details, repeatsBeneath
	case !b.twinsOfSilent.IsZero() && all.Tokens.IsZero() && !usage.Tokens.IsZero():
		keep, excess, why = usage, usage.Tokens, mayBeOnTwins
	case all.Tokens.IsZero(), usage.Tokens.IsZero():
		if keep = (figures{Tokens: usage.Tokens, Details: usage.Details.Less(all.Details)}); keep != usage {
			why = repeatsDetails
		}
	case isAboveOtherReplies(s, b) && accounting != RootOnly && matches(s, own.Tokens):
		keep, excess, why = usage, usage.Tokens, equalWithOtherID
	case isAboveOtherReplies(s, b) && accounting != RootOnly:
		keep = usage
	case repeats(s, b):
		keep, why = beyondRepeated(s, b), repeatsBeneath
	case s.Role == spanfacts.Model && b.ownCalls == 1 && countsOneReplyDifferently(usage, own, b.withSameID):
		keep, why = usage.Less(own), repeatsBeneath
	case s.Role == spanfacts.Model && accounting != RootOnly && isSeparateCall(s, own.Tokens, b):
		keep = usage
	case b.equalsOneCall, matches(s, b.endedFirst):
		keep, why = beyondRepeated(s, b), repeatsBeneath
	case accounting == RootOnly:
		keep, excess, why = judgeExcess(s, b, all, true)
	case own.Tokens.IsZero() && !b.hasReplies:
		keep = usage
	case own.Tokens.IsZero(), s.Role == spanfacts.Agent && !b.notBehindAgent && fallsShortOf(usage.Tokens, own.Tokens):
		keep, excess, why = usage, usage.Tokens, noOwnCalls
	default:
		keep, excess, why = judgeExcess(s, b, own, gap || accounting == Remainder)
	}
	if b.tooDeep && !s.settledEarlier() {
		why = nestedTooDeep
	}
	return verdict{keep: keep, why: why, excess: excess, counted: cmp.Or(all.Tokens, b.nearest), witness: b.witness}
}

// repeats reports whether the span's counts are a sum that some framework would
// make of what is beneath it.
func repeats(s *reported, b *beneath) bool {
	var sum, asWritten tokens
	var cache int64
	for r := range reachCount {
		sum, asWritten, cache = sum.Plus(b.counted[r].Tokens), asWritten.Plus(b.asWritten[r]), cache+b.counted[r].Cache()
		if matches(s, sum) || matches(s, asWritten) || matches(s, sum.Less(tokens{In: cache})) {
			return true
		}
	}
	return !sum.IsZero() && (matches(s, b.everySpan) || matches(s, b.nearest) || matches(s, b.distinct))
}

// matches takes the span's counts whole or as written. A bare total matches any
// sum, but a bare total beneath cannot take the place of input and output.
func matches(s *reported, sum tokens) bool {
	return !sum.IsZero() && (s.whole.Tokens == sum || s.Written.Tokens == sum || s.whole.Bare == sum.Sum())
}

// beyondRepeated returns what a repeat has that the spans which it repeats have
// not: each detail by itself, and the tokens that only it knows to be left out.
func beyondRepeated(s *reported, b *beneath) (keep figures) {
	repeated := closestSum(s, b)
	switch {
	case !b.hasFreshTokens: // its like has kept them, above the first of those replies
	case s.Written.Sum() > repeated.Sum() && !s.Role.IsCall(): // it adds up repeats, and so their details
		keep.Details = unreportedIn(repeated, s.whole)
	default:
		keep.Details = s.whole.Details.Less(repeated.Details)
	}
	if s.whole.Tokens != s.Written.Tokens {
		keep.Tokens = s.whole.Tokens.Less(repeated.Tokens)
	}
	return keep
}

// closestSum returns what is counted up to the reach that best fits the span's counts.
// Output tells more than input, which estimates and embeddings add to.
func closestSum(s *reported, b *beneath) (sum figures) {
	for r := direct; r < reachCount && sum.Sum() < s.Written.Sum(); r++ {
		if sum.Out > 0 && s.Written.Out > 0 && sum.Out+b.counted[r].Out/2 > s.Written.Out {
			break
		}
		sum = sum.Plus(b.counted[r])
	}
	return sum
}

// countsOneReplyDifferently reports whether two nested calls are layers of one, by
// their id or because the inner leaves out just its cache.
func countsOneReplyDifferently(outer, inner figures, sameID bool) bool {
	return sameID && (outer.In == inner.In || outer.Out == inner.Out) || outer.Tokens == inner.Tokens.Plus(tokens{In: inner.Cache()})
}

// isAboveOtherReplies reports whether ids show a call to be none of those beneath
// it. Another instrumentation's ids would show nothing.
func isAboveOtherReplies(s *reported, b *beneath) bool {
	return s.Role == spanfacts.Model && s.hasLongID() && !b.mayBeSameReply
}

// isSeparateCall tells a call that happens to be above others from a second layer
// of instrumentation around them.
func isSeparateCall(s *reported, own tokens, b *beneath) bool {
	contextReused := s.ID == "" && !b.withID && !b.ofOtherScope && own.In > s.whole.In
	return own.IsZero() || s.ID != "" && !b.withoutOtherID || contextReused
}

// fallsShortOf reports whether counts are too small to be a total of the calls,
// even a rough one or one that was taken when a stream began.
func fallsShortOf(usage, calls tokens) bool {
	if usage.Bare > 0 {
		return usage.Bare*10 < calls.Sum()*9
	}
	return usage.In != calls.In && (usage.In*10 < calls.In*9 || usage.Out*10 < calls.Out*9)
}

// judgeExcess handles a carrier whose counts match nothing beneath it. Its excess
// is real where a call is known to be missing. Otherwise it is taken for a running
// total, an unbilled retry, a local estimate or a sum of sums.
func judgeExcess(s *reported, b *beneath, own figures, gap bool) (keep figures, excess tokens, why *reason) {
	all := b.within(delegated)
	usage, explained := s.whole, all
	if gap {
		explained = own
	}
	if usage.Bare > 0 {
		explained.Tokens = tokens{Bare: explained.Sum()}
	}
	excess = usage.Tokens.Less(explained.Tokens)

	innerLayerMissedPart := s.Role.IsCall() || s.Role == spanfacts.Tool
	outputCutShort := usage.Bare == 0 && usage.In == own.In && usage.Out*10 > own.Out*11
	switch {
	case excess.IsZero() && fallsShortOf(usage.Tokens, own.Tokens):
		return figures{Details: unreportedIn(closestSum(s, b), usage)}, excess, lessThanCalls
	case excess.IsZero():
		return figures{Details: beyondRepeated(s, b).Details}, excess, coveredBeneath
	case gap, innerLayerMissedPart, outputCutShort:
		return usage.Less(explained), excess, excessKept
	default:
		return figures{Details: unreportedIn(closestSum(s, b), usage)}, excess, excessDropped
	}
}

// unreportedIn returns the details of usage that calls have none of. Those are the
// only record of them, even where the counts beside them are in doubt.
func unreportedIn(calls, usage figures) details {
	return details{
		CacheRead: unlessSet(calls.CacheRead, usage.CacheRead), CacheWrite: unlessSet(calls.CacheWrite, usage.CacheWrite),
		Reasoning: unlessSet(calls.Reasoning, usage.Reasoning), Cost: unlessSet(calls.Cost, usage.Cost),
	}
}

func unlessSet[N int64 | float64](other, value N) N {
	if other != 0 {
		return 0
	}
	return value
}

// Calls of one tool loop

const oneCallASpan = "Upgrade to Spring AI 2, or run the tools with its ToolCallAdvisor."

var (
	runningTotal = &reason{UsageDoubleCounted,
		"reports $usage as a running total of its tool loop, and $counted are counted as on span $witness", oneCallASpan}
	mayBeRunningTotal = &reason{UsageAmbiguous,
		"reports $usage beside span $witness; the later of the two may be a running total of a tool loop", oneCallASpan}
)

// judgeLoopStep amends the verdict on a call that may report the total of its tool loop
// so far. The next call has been judged only if spans come out of order.
func judgeLoopStep(s *reported, v verdict, e *loopEvidence) verdict {
	self := loopStep{span: s, total: s.whole.Tokens}
	switch {
	case v.keep.Tokens.IsZero():
	case e.isLoop && growsTo(self, e.next):
		v = verdict{keep: figures{Details: v.keep.Details}, why: runningTotal, counted: self.total, witness: e.next.span.spanRef}
	case e.isLoop && growsTo(e.previous, self):
		v.keep.Tokens = v.keep.Tokens.Less(e.previous.total)
		if staysInDoubt := v.why != nil && v.why.rule == UsageAmbiguous && !v.keep.Tokens.IsZero(); !staysInDoubt {
			v.why, v.counted, v.witness = runningTotal, e.previous.total, e.previous.span.spanRef
		}
	case growsTo(e.previous, self) && (e.mayBeLoop || looksLikeTotal(e.previous, self)):
		v.why, v.excess, v.witness = mayBeRunningTotal, e.previous.total, e.previous.span.spanRef
	case growsTo(self, e.next) && (e.mayBeLoop || looksLikeTotal(self, e.next)):
		v.why, v.excess, v.witness = mayBeRunningTotal, self.total, e.next.span.spanRef
	}
	return v
}

func growsTo(earlier, later loopStep) bool {
	return earlier.span != nil && later.span != nil && later.total.In > earlier.total.In && later.total.Out >= earlier.total.Out
}

// looksLikeTotal is for calls with no span for their loop, which the application may run
// itself. A prompt has the last one in it, so the first running total is twice as large.
func looksLikeTotal(earlier, later loopStep) bool {
	return earlier.span.Requests.WantsTools() && (earlier.inDoubt || later.total.In >= 2*earlier.total.In)
}

// Spans of one call

var (
	keptAbove = &reason{UsageDoubleCounted, "reports $usage for the same call as span $witness above it, which keeps them", oneLayer}
	keptOnTop = &reason{UsageDoubleCounted, "reports $usage, and span $witness above it keeps $counted",
		"RootOnly allows usage only on the top-most span: remove it here, or choose another accounting."}
	countedAgain = &reason{UsageAmbiguous, "has the id of a reply that is counted already, and another layer of it seems to count that again",
		"Record the response id in every layer, or no usage for a replayed or cached reply."}
	mayBeKeptAbove = &reason{UsageAmbiguous, "reports $usage, which a span above its twin $witness has kept already", oneLayer}
	sameReply      = &reason{UsageDuplicateCall, "reports $usage for the same reply as span $witness, which keeps them",
		"Let only one span record a reply's usage: turn one instrumentation off, or record none for a replayed or cached reply."}
)

// isBetterKeeper reports whether, of two spans for one call, the later should be
// the one that leaves with every figure.
func isBetterKeeper(later, earlier *reported) bool {
	switch {
	case later.Role.IsCall() != earlier.Role.IsCall():
		return later.Role.IsCall()
	case (later.Model == "") != (earlier.Model == ""):
		return later.Model != ""
	default:
		return later.whole.Exceeds(earlier.whole) && !earlier.whole.Exceeds(later.whole)
	}
}

// isSameResponse reports whether two calls with one long id are one reply, in any
// scope, trace or time.
func isSameResponse(earlier *response, later *reply) bool {
	sameInput := earlier.In == later.In || earlier.writtenInput == later.written.In
	return sameInput || earlier.Out == later.Out && earlier.overlaps(later)
}

// isReplay reports whether one reply was given again at another time. A gateway's span
// may only seem to be, as its clock differs.
func isReplay(earlier *response, later *reply) bool {
	return !earlier.overlaps(later) && (earlier.process == later.process || earlier.scope == later.labels.scopeHash)
}

// areTwins reports whether two calls, neither above the other, are one reply by
// their counts and times.
func areTwins(earlier, later *reply) bool {
	a, b := earlier.labels, later.labels
	switch {
	case !haveEqualCounts(earlier, later), haveDifferentIDs(earlier, later):
		return false
	case earlier.traceID == later.traceID:
		return mayBeLayers(earlier, later) && (later.role != spanfacts.Embedding || timesNest(earlier, later))
	case later.Out == 0:
		return false
	case a.scope == b.scope: // a session that is exported again
		return earlier.Tokens == later.Tokens && a.model == b.model && a.model != "" && earlier.requests == later.requests && later.start.nanos < later.end.nanos &&
			earlier.start.nanos == later.start.nanos && earlier.end.nanos == later.end.nanos
	default: // with no root span, each layer starts a trace of its own
		return earlier.process == later.process && mayBeLayers(earlier, later) && (haveSameID(earlier, later) || timesNest(earlier, later))
	}
}

// isCloserTwin prefers what is exported, then the same id, then the reply that is
// least use to later calls, which so pairs as many as can be paired.
func isCloserTwin(a, best, call *reply) bool {
	switch {
	case best == nil:
		return true
	case a.sampled != best.sampled:
		return a.sampled
	case a.responseID != best.responseID && call.responseID != 0:
		return a.responseID == call.responseID
	case a.traceID != call.traceID && encloses(call, a) && encloses(call, best):
		return a.start.before(best.start)
	default:
		return !best.end.before(a.end)
	}
}

// haveEqualCounts allows for a layer that leaves the cache or the reasoning out.
func haveEqualCounts(a, b *reply) bool {
	formsOfA, formsOfB := formsOf(a), formsOf(b)
	return a.written == b.written || slices.Contains(formsOfA[:], b.Tokens) || slices.Contains(formsOfB[:], a.Tokens)
}

// formsOf returns the counts that another layer may have for a reply.
func formsOf(r *reply) [7]tokens {
	t, cache, reasoning := r.Tokens, tokens{In: r.Cache()}, tokens{Out: r.Reasoning}
	return [...]tokens{t, r.written, t.Less(cache), t.Plus(cache), t.Less(tokens{In: r.CacheWrite}), t.Less(reasoning), t.Plus(reasoning)}
}

// mayCoincide reports whether two calls of one scope are in a fan-out of equal requests,
// timed so coarsely that some will seem to be one call exported again.
func mayCoincide(earlier, later *reply) bool {
	const millisecond = int64(time.Millisecond)
	return earlier.labels.scope == later.labels.scope && later.responseID == 0 && later.end.nanos%millisecond == 0 &&
		earlier.end.nanos != later.end.nanos && overlap(earlier.start, earlier.end, later.start, later.end)
}

// coversSilentTwin reports whether one of two calls in a trace has the tokens of
// the other, which has none.
func coversSilentTwin(earlier, later *reply) bool {
	return earlier.Tokens.IsZero() != later.Tokens.IsZero() && !haveDifferentIDs(earlier, later) &&
		mayBeLayers(earlier, later) && (haveSameID(earlier, later) || earlier.role == later.role && timesNest(earlier, later))
}

// mayBeLayers reports whether two instrumentations may have made these spans for
// one call. A call has at most one twin from each.
func mayBeLayers(earlier, later *reply) bool {
	a, b := earlier.labels, later.labels
	return a.scope != b.scope && (earlier.role == spanfacts.Embedding) == (later.role == spanfacts.Embedding) &&
		overlap(earlier.start, earlier.end, later.start, later.end) &&
		!hasLayerLike(earlier, later) && !hasLayerLike(later, earlier) &&
		(isSameModel(a.model, b.model) || a.responseModel != "" && isSameModel(a.responseModel, b.model) ||
			b.responseModel != "" && isSameModel(a.model, b.responseModel))
}

// hasLayerLike reports whether a call has a span of the other's scope already: a twin,
// or the call above it.
func hasLayerLike(call, other *reply) bool {
	isElsewhere := call.outer.spanID != other.spanID && call.outer.spanID != other.outer.spanID
	return slices.Contains(call.absorbed, other.labels.scope) || call.outer.spanID != 0 && call.outer.scope == other.labels.scope && isElsewhere
}

func haveSameID(a, b *reply) bool { return a.responseID != 0 && a.responseID == b.responseID }

func haveDifferentIDs(a, b *reply) bool {
	return a.responseID != 0 && b.responseID != 0 && a.responseID != b.responseID
}

// isSameModel allows for a provider or a region before a name, and for a date after it.
func isSameModel(a, b string) bool {
	a, b = a[strings.LastIndexByte(a, '/')+1:], b[strings.LastIndexByte(b, '/')+1:]
	return strings.Contains(a, b) || strings.Contains(b, a)
}

// timeSlack allows for layers that round their times, or take them a little apart.
const timeSlack = int64(5 * time.Millisecond)

func timesNest(a, b *reply) bool { return encloses(a, b) || encloses(b, a) }

func encloses(outer, inner *reply) bool {
	return outer.start.nanos-timeSlack <= inner.start.nanos && inner.end.nanos-timeSlack <= outer.end.nanos
}

// passesOnReply reports whether a span that is no call, such as the next step of
// a chain, has only copied the usage of a call that its own library traced.
func passesOnReply(call, step *reply) bool {
	return call.role == spanfacts.Model && step.role == spanfacts.Plain && step.Out > 0 && haveEqualCounts(call, step) &&
		(call.labels.scope == step.labels.scope || hasLayerLike(call, step)) && !haveDifferentIDs(call, step) && call.start.before(step.end)
}

// Spans that come late, or not at all

var (
	usedCredit = &reason{UsageDoubleCounted, "reports $usage, and span $witness above it has already left with $counted of them", waitLonger}
	inherited  = &reason{UsageAmbiguous, "gets $excess that span $witness gave up when it had to leave, and no call reported",
		"Record usage on each model call."}
	ancestorLeft = &reason{UsageAmbiguous,
		"came after span $witness above it had left, with a count that the spans beneath it do not bear out", waitLonger}
	tooManyLate = &reason{UsageAmbiguous, "reports $usage, and is one of too many spans that came after a span above them had left", waitLonger}

	forgottenTrace = &reason{UsageAmbiguous, "reports $usage, but the guard has forgotten a part of its trace or never saw it begin",
		"End the spans that leak, or raise the limit on tracked spans."}
	hurried = &reason{UsageAmbiguous, "reports $usage and had to leave before its trace was quiet",
		"Raise the limits on the spans that may wait."}
	descendantsElsewhere = &reason{UsageAmbiguous, "reports $usage, and spans beneath it may have gone elsewhere, as after a restart",
		"Check the whole trace once it is stored."}
	missingParent = &reason{UsageAmbiguous, "reports $usage, and a missing span may join it to others that count the same tokens",
		"Sample and export whole traces."}

	includeUsage   = "Record gen_ai.usage.input_tokens and output_tokens on each call; a stream often has to be asked to include usage."
	missingBeneath = &reason{UsageMissing, "has the model call $missing beneath it, which succeeded, yet no span has its tokens", includeUsage}
	missingHere    = &reason{UsageMissing, "is a model call that succeeded, yet no span has its tokens", includeUsage}
)

// isSilent reports whether a span is a model call that succeeded, and whose counts
// neither it nor an inner layer reports.
func isSilent(s *reported, b *beneath) bool {
	unreported := !s.hadCounts() && s.Invalid == nil || s.LacksACount
	noInnerLayer := b.counted[direct].Tokens.IsZero() || isAboveOtherReplies(s, b)
	return s.Role == spanfacts.Model && !s.Unconfirmed && !s.Failed && unreported && noInnerLayer && !b.openCall
}

// mayRepeat reports whether a carrier may count the tokens of another, were a
// missing span to put that one beneath it.
func mayRepeat(above, below *reported) bool {
	tooEarly := above.process == below.process && below.start.nanos+timeSlack < above.start.nanos
	switch {
	case tooEarly, above.endedBefore(below.start, below.process):
		return false
	case !above.Role.IsCall(), matches(above, below.whole.Tokens):
		return true
	default:
		differentIDs := above.ID != "" && below.ID != "" && above.ID != below.ID
		return above.Role == below.Role && !differentIDs && (above.scope.Name != below.scope.Name || above.process != below.process)
	}
}
