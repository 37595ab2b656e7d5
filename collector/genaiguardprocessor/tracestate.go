package genaiguardprocessor

import (
	"sync"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/internal/list"
)

// traceState is what is known of one GenAI trace.
type traceState struct {
	link  list.Link[traceState]
	id    pcommon.TraceID
	facts *genaiguard.Trace
	spans int       // added to facts
	until time.Time // the latest time on any of them

	// waiting has one entry for each edit of the next round.
	waiting      []heldSpan
	waitingSince time.Time
	idleSince    time.Time
	// restless means that spans came after idleSince, but that they do not extend the wait.
	restless bool
	// hadRound means that judge must be called before facts is used again.
	hadRound bool

	// mu guards unjudged, and facts for as long as that is set. The processor's
	// lock guards the rest.
	mu       sync.Mutex
	unjudged *round
}

// round is the verdict on the spans of a trace that stopped waiting together. It
// is worked out when first needed, which is mostly on delivery, where it holds up
// no sender.
type round struct {
	trace *traceState
	early bool
	edits []genaiguard.Edit // valid once trace.judge has returned
}

func (t *traceState) closeRound(early bool) *round {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.unjudged, t.hadRound = &round{trace: t, early: early}, true
	return t.unjudged
}

// judge completes the latest round, if nobody has yet.
func (t *traceState) judge() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if r := t.unjudged; r != nil {
		r.edits, t.unjudged = t.facts.Settle(r.early), nil
	}
}
