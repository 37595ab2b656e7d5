package genaiguard

// tally sums up the judged spans in some part of a tree, so that they can be
// forgotten.
type tally struct {
	// own and delegated split what is still counted. Most frameworks leave the
	// delegated part out of an agent's total: tokens behind a tool span without
	// usage, at or behind a nested agent with usage, and embeddings.
	own, delegated tokens
	// kept is what the spans leave with.
	kept tokens
	// reported and nearest are from before any repair: on all carriers, and on
	// those with no carrier above them in this part.
	reported, nearest tokens
	// twinned is the part of own that stripped twins stand for. paired is what is
	// counted twice because both spans of a pair are in this part.
	twinned, paired tokens

	signs        signs
	since, until instant // the earliest and the latest start among the calls
	witness      spanRef // one of the nearest carriers
}

type signs uint16

const (
	signGap          signs = 1 << iota // an own call went unreported
	signUncovered                      // and no carrier above it may hold its tokens
	signUnidentified                   // own tokens come without a response id
	signNotEmbedding                   // not all that is counted is embeddings
	signNested                         // own includes the calls of a sub-agent or a tool
	signRepaired                       // by an earlier guard, so reported and nearest are not what they were
	signCost
	signEcho     // usage that another process exports
	signCredited // an earlier guard settled the nearest carrier above by credit
	signSilent   // a model call succeeded without usage
	signUsage
	signAmbiguous
	signPartial
	signBlind // some span here was not seen, or is forgotten
)

func (t *tally) has(s signs) bool { return t.signs&s != 0 }

func (t *tally) counted() tokens { return t.own.Plus(t.delegated) }

func (t *tally) beganAfter(end instant) bool { return t.since.isSet() && end.before(t.since) }

func (t *tally) add(u *tally) {
	t.own = t.own.Plus(u.own)
	t.delegated = t.delegated.Plus(u.delegated)
	t.kept = t.kept.Plus(u.kept)
	t.reported = t.reported.Plus(u.reported)
	t.nearest = t.nearest.Plus(u.nearest)
	t.twinned = t.twinned.Plus(u.twinned)
	t.paired = t.paired.Plus(u.paired)
	t.signs |= u.signs
	if !u.reported.IsZero() { // a gap's time places only the gap
		if t.since = earliest(t.since, u.since); !t.until.isSet() || t.until.before(u.until) {
			t.until = u.until
		}
	}
	if t.witness.id == 0 {
		t.witness = u.witness
	}
}

// negated returns what cancels t's numbers in a sum.
func (t *tally) negated() tally {
	return tally{
		own: t.own.Negated(), delegated: t.delegated.Negated(), kept: t.kept.Negated(),
		reported: t.reported.Negated(), nearest: t.nearest.Negated(),
		twinned: t.twinned.Negated(), paired: t.paired.Negated(),
		since: t.since, until: t.until,
	}
}

// cross changes t as seen from above spans with these marks.
func (t *tally) cross(marks pathMarks) {
	if marks&markDelegates != 0 {
		t.delegated, t.own, t.twinned = t.counted(), tokens{}, tokens{}
		t.signs &^= signGap | signUncovered | signUnidentified | signNested
	} else if marks&(markTool|markAgent) != 0 && !t.own.IsZero() {
		t.signs |= signNested
	}
}

// distinct returns own and delegated with each pair of twins counted once.
func (t *tally) distinct() (own, delegated tokens) {
	if t.paired.IsZero() {
		return t.own, t.delegated
	}
	amongOwn := t.paired.Min(t.twinned)
	return t.own.Less(amongOwn), t.delegated.Less(t.paired.Less(amongOwn))
}
