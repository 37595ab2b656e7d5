package genaiguard

import (
	"context"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard/internal/spanfacts"
)

// ToolCall is a tool call that a model asked for. ID is empty if the model gave none.
type ToolCall struct{ ID, Name string }

// RecordToolCalls writes the tool calls that a model issued on the model-call
// span in ctx. It lets the guard verify tool spans without content capture.
//
// Call it once for each reply, with all of the reply's calls. With none it
// records that the model asked for no tool.
func RecordToolCalls(ctx context.Context, calls ...ToolCall) {
	span := trace.SpanFromContext(ctx)
	if !span.IsRecording() {
		return
	}
	both := make([]string, 2*len(calls))
	ids, names := both[:len(calls)], both[len(calls):]
	for i, call := range calls {
		ids[i], names[i] = call.ID, call.Name
	}
	span.SetAttributes(
		attribute.StringSlice(spanfacts.IssuedToolIDs, ids),
		attribute.StringSlice(spanfacts.IssuedToolNames, names),
	)
}

// idVerdict is what the rules say of a tool span's id.
type idVerdict uint8

const (
	noID idVerdict = iota
	idJoined
	idLocal
	idDuplicate
	idOrphaned
	idUnverified
	idVerdictCount
)

var idVerdictNames = []string{"", "joined", "local", "duplicate", "orphaned", "unverified"}

func (r *record) setID(v idVerdict) {
	if r.toolID, r.awaitsID = v, false; v != idJoined {
		r.broken.add(ToolCallIDLocal + Rule(v-idLocal))
	}
}

// judgeID holds the tool-call id rules, once, for every interface. It judges an
// id that no tool span beneath repeats, by what is known so far.
//
// "Earlier calls" are the model calls that began before the tool span, did not
// fail, and have the same nearest agent.
func (j *judge) judgeID(r *record) idVerdict {
	log, place := &j.calls.tools, &r.node.Data
	agent := log.scopeOf(r.node)
	_, marks := r.node.Above()
	beganEarlier := func(start instant) bool { return start.isSet() && !r.start.before(start) }

	switch {
	case j.wasIssued(r.ID):
		return idJoined
	case isKnownMint(r):
		return idLocal
	case log.forgot, j.hurried, place.stray && j.forgot:
		return idUnverified
	case !beganEarlier(log.firstCall):
		// The call may be elsewhere, or have no span.
		if place.outOfSight || j.sawUnseen || agent.carriesUsage && !agent.hasCalls {
			return idUnverified
		}
		return idOrphaned
	case !beganEarlier(agent.firstCall), beganEarlier(agent.firstUnlisted), marks&markHiddenAgent != 0:
		return idUnverified
	case log.findUnanswered(agent, r):
		return idLocal
	case place.outOfSight && place.agent == nil && j.source == arrivingSpans:
		return idUnverified // its model call may still be running
	default:
		return idOrphaned
	}
}

// idSoFar judges an id that cannot wait for the spans that might have issued it.
func (j *judge) idSoFar(r *record) idVerdict {
	// A span that has not said what it is must not let a made-up id out.
	if verdict := j.judgeID(r); verdict == idJoined || verdict == idLocal && j.liveCalls == 0 {
		return verdict
	}
	return idWithoutEvidence(r)
}

func idWithoutEvidence(r *record) idVerdict {
	if isKnownMint(r) {
		return idLocal
	}
	return idUnverified
}

// isKnownMint reports whether the id is one that a framework is known to make up.
// Beyond these, an id's look proves nothing.
func isKnownMint(r *record) bool {
	return r.LocalToolID || r.ID == "unknown" || r.ID == "<not specified>" ||
		strings.HasPrefix(r.ID, "adk-") || strings.HasPrefix(r.ID, "pyd_ai_")
}

// toolKey is what two tool spans share when they trace one execution.
type toolKey struct{ id, name string }

func (r *record) toolKey() toolKey { return toolKey{r.ID, r.Subject} }

// repeatsInnerTool reports whether a tool span beneath r, with no agent or model
// span between, has r's id and name.
func repeatsInnerTool(n *node, r *record) bool {
	return n.Data.book != nil && slices.Contains(n.Data.book.innerTools, r.toolKey())
}

// handUpTools tells the ancestors of a closing node which tool spans they could repeat.
func (j *judge) handUpTools(n *node, own pathMarks) {
	const maxInnerTools = 64
	above, between := n.Above()
	if (own|between|above.Data.marks())&(markAgent|markModel) != 0 {
		return
	}
	add := func(key toolKey) {
		b := j.bookOf(above)
		b.innerTools = append(b.innerTools[:min(len(b.innerTools), maxInnerTools-1)], key)
	}
	if b := n.Data.book; b != nil {
		for _, key := range b.innerTools {
			add(key)
		}
	}
	if r := n.Data.record; r != nil && r.hasToolID() && r.sampled {
		add(r.toolKey())
	}
}
