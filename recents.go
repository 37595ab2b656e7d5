package genaiguard

import (
	"hash/maphash"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard/internal/recent"
)

// The bounds of the recent replies, for spans that keep coming.
const (
	maxRecentResponses = 65_536
	maxRecentReplies   = 4096
	maxRecentAge       = time.Hour
	// maxSortedReplies is for finished traces, which are judged in the order of
	// their starts. All of their long ids are kept.
	maxSortedReplies = 131_072
)

// recentReplies lets a call find a twin in another trace. It is the only way in
// which a verdict depends on other traffic.
type recentReplies struct {
	seed       maphash.Seed
	created    time.Time
	lastLabels atomic.Pointer[replyLabels]

	// mu also guards what each reply has absorbed.
	mu       sync.Mutex
	byID     recent.Table[response]
	byCounts recent.Table[recentReply]
	// latestEnd and the scopes are over all replies so far.
	latestEnd int64
	// lastTrace has added the newest replies, and latestBefore is latestEnd without those.
	lastTrace    trace.TraceID
	latestBefore int64
	firstScope   *replyLabels
	manyScopes   bool
}

type recentReply struct {
	*reply
	latestEnd int64
}

func newBoundedReplies() *recentReplies {
	r := newSortedReplies()
	r.byID.MaxSize, r.byID.MaxAge = maxRecentResponses, maxRecentAge
	r.byCounts.MaxSize, r.byCounts.MaxAge = maxRecentReplies, maxRecentAge
	return r
}

func newSortedReplies() *recentReplies {
	r := &recentReplies{seed: maphash.MakeSeed(), created: time.Now()}
	r.byCounts.MaxSize = maxSortedReplies
	return r
}

func (r *recentReplies) now() time.Duration { return time.Since(r.created) }

func (r *recentReplies) replyOf(s *reported, traceID trace.TraceID) *reply {
	call := &reply{
		figures: s.whole, written: s.Written.Tokens, start: s.start, end: s.end,
		labels:  r.labelsOf(s),
		traceID: traceID, spanID: s.id, process: s.process, role: s.Role, sampled: s.sampled, requests: int32(len(s.Requests.Calls)),
	}
	if s.ID != "" {
		call.responseID = maphash.String(r.seed, s.ID) | 1
	}
	return call
}

// labelsOf returns labels that keep no span's text alive. Most calls have those of the last.
func (r *recentReplies) labelsOf(s *reported) *replyLabels {
	last := r.lastLabels.Load()
	if last == nil || last.scope != s.scope.Name || last.model != s.Model || last.responseModel != s.ResponseModel {
		last = &replyLabels{detached(s.scope.Name), detached(s.Model), detached(s.ResponseModel), uint32(maphash.String(r.seed, s.scope.Name))}
		r.lastLabels.Store(last)
	}
	return last
}

// countKeys yields a key for each form of a reply's counts that a twin may have.
func (c *reply) countKeys(yield func(uint64) bool) {
	forms := formsOf(c)
	for i, t := range forms {
		if !slices.Contains(forms[:i], t) && !yield(uint64(t.In)<<24^uint64(t.Out)^uint64(t.Bare)<<40) {
			return
		}
	}
}

// The remaining methods need the lock.

func (r *recentReplies) findResponse(call *reply, now time.Duration) (found *response) {
	for earlier := range r.byID.Lookup(call.responseID, now) {
		if isSameResponse(earlier, call) {
			return earlier
		}
	}
	return nil
}

func (r *recentReplies) addResponse(call *reply, kept bool, now time.Duration) {
	*r.byID.Add(call.responseID, now) = response{
		call.figures, call.written.In, call.start.nanos, call.end.nanos, call.spanID, call.process, call.labels.scopeHash, call.sampled, kept,
	}
}

// overlapping yields the replies of other traces that have the counts of a call,
// and may overlap it.
func (r *recentReplies) overlapping(call *reply, now time.Duration, visit func(*reply)) {
	if call.traceID == r.lastTrace && r.latestBefore < call.start.nanos {
		return // a fan-out need not go through its own calls
	}
	for key := range call.countKeys {
		for earlier := range r.byCounts.Lookup(key, now) {
			if earlier.latestEnd < call.start.nanos {
				break
			}
			if earlier.traceID != call.traceID {
				visit(earlier.reply)
			}
		}
	}
}

// findTwin returns the reply of another trace that is a call's twin, or nil.
func (r *recentReplies) findTwin(call *reply, now time.Duration) (best *reply) {
	inFanOut := false
	r.overlapping(call, now, func(earlier *reply) {
		inFanOut = inFanOut || mayCoincide(earlier, call)
		if earlier.keeperID == 0 && areTwins(earlier, call) && isCloserTwin(earlier, best, call) {
			best = earlier
		}
	})
	if inFanOut && best != nil && best.labels.scope == call.labels.scope {
		return nil
	}
	return best
}

func (r *recentReplies) noteScope(call *reply) {
	if r.firstScope == nil {
		r.firstScope = call.labels
	}
	r.manyScopes = r.manyScopes || call.labels != r.firstScope && call.labels.scope != r.firstScope.scope
}

func (r *recentReplies) addReply(call *reply, now time.Duration) {
	if call.traceID != r.lastTrace {
		r.lastTrace, r.latestBefore = call.traceID, r.latestEnd
	}
	r.latestEnd = max(r.latestEnd, call.end.nanos)
	for key := range call.countKeys {
		*r.byCounts.Add(key, now) = recentReply{call, r.latestEnd}
	}
}

// absorb notes that a reply has had this twin, and so the twin's figures.
func (c *reply) absorb(twin *reply) {
	if c.absorbed = append(c.absorbed, twin.labels.scope); c.sampled || !twin.sampled {
		c.figures = c.Max(twin.figures)
	}
}

// restoreReply pairs twins of different traces again, whichever is restored first.
func (r *recentReplies) restoreReply(call *reply, now time.Duration) {
	r.overlapping(call, now, func(other *reply) {
		if call.keeperID == other.spanID && !slices.Contains(other.absorbed, call.labels.scope) {
			other.absorb(call)
		} else if other.keeperID == call.spanID && !slices.Contains(call.absorbed, other.labels.scope) {
			call.absorb(other)
		}
	})
	r.noteScope(call)
	r.addReply(call, now)
}

func (r *recentReplies) restoreResponse(call *reply, kept bool, now time.Duration) {
	if other := r.findResponse(call, now); other == nil {
		r.addResponse(call, kept, now)
	} else if other.figures = other.Max(call.figures); kept {
		other.spanID, other.kept = call.spanID, true
	}
}
