package genaiguard

import (
	"iter"
	"slices"
	"sync"
	"sync/atomic"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard/internal/holdqueue"
	"github.com/genaiguard/genaiguard/internal/spanfacts"
	"github.com/genaiguard/genaiguard/internal/spantree"
)

type node = spantree.Node[place]

// place is what a trace knows of any span, plain or open ones too.
type place struct {
	// span is nil until it ends, and for a plain span that is no root.
	span *span
	// past is what its pruned descendants added up to.
	past *past
	// promised is what spans beneath an open call gave up to it.
	promised *figures
	// scope is that of an open call.
	scope string
	began uint64 // the tick
	// via is what lies between it and its parent: pruned spans, or the edge of a process.
	via path
	// role is a guess until the span ends.
	role spanfacts.Role
	// root is a local root: its parent, if it has one, is in another process.
	root bool
	// hasCounts is its span's hadCounts.
	hasCounts bool
	// missing stands for a parent that the guard has not seen.
	missing bool
	// toolLoop says that it has the name of a span for one tool loop.
	toolLoop bool
	sampled  bool
	awaited  bool
}

// span is an ended GenAI span, or a root.
type span struct {
	outcome
	// standsFor is what it counts for in the sums of its ancestors. That is what it
	// keeps, apart from what has passed between it and spans that came late.
	standsFor figures
	twin      *twinLink
	reply     *reply
	// sameID is the tool span with its id that ended before it.
	sameID *node
	// lost says why the tokens that it keeps cannot be vouched for.
	lost *reason

	// sdk, waitsFor and ticket are for a live span that has not been passed on.
	sdk         sdktrace.ReadOnlySpan
	waitsFor    *node
	ticket      *holdqueue.Ticket[heldID]
	nextLeaving *span
	// holders counts who still reads it, of its trace and the outlet.
	holders atomic.Int32

	lateSpans int32
	height    int32

	judged, left bool
	// deferred says that it left its tokens to calls that were still open.
	deferred bool
	// silent is a call whose tokens are on neither it, an inner layer nor a twin.
	// Once no span above can have them either, it is unreported.
	silent, unreported bool
	// uncertain says that a limit may hide its twin.
	uncertain bool
	// inTotal says that some span's genaiguard.trace.* keys have its tokens.
	inTotal bool
}

type heldID struct {
	trace trace.TraceID
	span  uint64
}

// spanPool spares each GenAI span an allocation.
var spanPool = sync.Pool{New: func() any { return new(span) }}

// free is called by each holder of a span from spanPool, or once if it has had none.
func (s *span) free() {
	if s.holders.Add(-1) <= 0 {
		s.clear()
		spanPool.Put(s)
	}
}

// clear readies s for another span, and keeps the room for its requests.
func (s *span) clear() {
	calls := s.Requests.Calls
	clear(calls)
	*s = span{}
	s.Requests.Calls = calls[:0]
}

func (s *span) isTwinOf(n *node) bool { return s.twin != nil && s.twin.node == n }

func (s *span) isReplay() bool { return s.twin != nil && s.twin.isReplay }

// twinLink joins a span to another that has figures of the same reply.
type twinLink struct {
	// node is nil for a span that is not in the tree.
	node      *node
	elsewhere figures
	isReplay  bool
}

// past is what is left of pruned spans.
type past struct {
	sums
	subtreeTotals
	firstStart instant // of any carrier
}

// subtreeTotals is what a root's summary needs of the spans beneath it.
type subtreeTotals struct {
	// untotalled is the tokens that are in no genaiguard.trace.* total yet.
	untotalled                   tokens
	hasUsage, ambiguous, partial bool
}

// path is what lies between a span and one beneath it.
type path uint8

const (
	viaNested path = 1 << iota
	viaDelegated
	behindAgent
	behindCarrier
	behindCall
	otherClock
)

func (p path) has(mark path) bool { return p&mark != 0 }

func (p path) reach() reach { return min(reach(p&(viaNested|viaDelegated)), delegated) }

// to returns the path to n itself, given that to its parent's children.
func (p path) to(n *node) path {
	switch role, hasCounts := n.Data.role, n.Data.hasCounts; {
	case role == spanfacts.Embedding, role == spanfacts.Agent && hasCounts, role == spanfacts.Tool && !hasCounts:
		p |= viaDelegated
	case role == spanfacts.Agent, role == spanfacts.Tool:
		p |= viaNested
	}
	return p | n.Data.via
}

// through returns the path to n's children, given that to n.
func (p path) through(n *node) path {
	if n.Data.role == spanfacts.Agent {
		p |= behindAgent
	}
	if n.Data.hasCounts && !n.Data.span.whole.Tokens.IsZero() {
		p |= behindCarrier
	}
	if n.Data.hasCounts && n.Data.role == spanfacts.Model {
		p |= behindCall
	}
	return p
}

// maxAncestors is how far up a span looks.
const maxAncestors = 1024

// ancestors yields the spans above n, nearest first.
func ancestors(n *node) iter.Seq[*node] {
	return func(yield func(*node) bool) {
		for above, depth := n.Parent, 0; above != nil && depth < maxAncestors && yield(above); depth++ {
			above = above.Parent
		}
	}
}

// pathsFrom yields the ancestors of n, each with its path to n.
func pathsFrom(n *node) iter.Seq2[*node, path] {
	return func(yield func(*node, path) bool) {
		p := path(0).to(n)
		for above := range ancestors(n) {
			if !yield(above, p) {
				return
			}
			p = p.to(above).through(above)
		}
	}
}

// descendants yields the spans beneath n.
func descendants(n *node) iter.Seq[*node] {
	return func(yield func(*node) bool) {
		for due := slices.Collect(n.Children); len(due) > 0 && yield(due[0]); {
			due = slices.AppendSeq(due[1:], due[0].Children)
		}
	}
}

// isPartOf reports whether s, at the end of a path from top, began in time to be in
// top's figures.
func (s *span) isPartOf(top *span, p path) bool {
	return p.has(otherClock) || !top.endedBefore(s.start, s.process)
}

// traceTree is one trace, as every interface keeps it.
type traceTree struct {
	spantree.Tree[place]
	id      trace.TraceID
	config  *config
	recents *recentReplies

	// lists is nil until the trace has a GenAI span.
	*lists

	manyScopes bool
	hasGenAI   bool
	// idsIncomplete says that requests or tool spans have been forgotten.
	idsIncomplete bool
	// hasUnseenSpans says that a span had children which never came by.
	hasUnseenSpans bool
	// leftEarly says that a carrier has left before the spans beneath it.
	leftEarly bool
	// mayGrow says that ended spans may still arrive, and rootMayCome that a root
	// may be among them.
	mayGrow, rootMayCome bool
}

// lists finds a trace's GenAI spans by what they are.
type lists struct {
	// calls is the model spans that have ended, in that order.
	calls []*node
	ids   map[string]idUse
	// replies is the calls that a later one may be a twin of.
	replies []listedReply
	// silent is the silent calls that are not yet known to be unreported.
	silent []*node
	// strays is the carriers that are beneath a missing span.
	strays []*node
	// keepers is scratch space for the spans that a walk finds.
	keepers []*node

	// forgottenUntil is the latest end of a call that is no longer in replies.
	forgottenUntil instant
	// absorbedEarlier has, for each span that is not judged yet, the scopes of the
	// twins that an earlier guard gave it.
	absorbedEarlier map[uint64][]string
}

// idUse is what has been seen of one tool-call id.
type idUse struct {
	issued bool
	// tool is the last tool span to end with it.
	tool *node
}

type listedReply struct {
	*reply
	node *node
	// latestEnd covers all earlier ones too, so a search can stop at the first that
	// cannot overlap.
	latestEnd instant
}

// addMissing stands in for a parent that was never seen. It goes beneath the given
// root, if there is one, behind who knows what.
func (t *traceTree) addMissing(id uint64, root *node) *node {
	n := t.Add(id, root)
	n.Data.missing, n.Data.via = true, viaDelegated
	return n
}

// missingAbove returns the nearest missing ancestor of n, or nil.
func missingAbove(n *node) *node {
	for above := range ancestors(n) {
		if above.Data.missing {
			return above
		}
	}
	return nil
}

// reset readies t for another trace, and keeps its memory.
func (t *traceTree) reset() {
	t.Reset()
	if l := t.lists; l != nil && t.hasGenAI {
		clear(l.ids)
		*l = lists{
			ids: l.ids, calls: emptied(l.calls), replies: emptied(l.replies),
			silent: emptied(l.silent), strays: emptied(l.strays), keepers: emptied(l.keepers),
		}
	}
	*t = traceTree{Tree: t.Tree, config: t.config, recents: t.recents, lists: t.lists}
}

func emptied[T *node | listedReply](list []T) []T {
	clear(list)
	return list[:0]
}
