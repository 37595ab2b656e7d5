package genaiguardprocessor

import (
	"cmp"
	"encoding/binary"
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard"
)

// The limits on what is remembered count spans. These turn them into limits on bytes.
const (
	bytesPerSpan = 160
	bytesPerLink = 32
	// traceBytes is a traceState and its place in a shelf.
	traceBytes = 320
)

// traceState is what is known of one trace.
type traceState struct {
	slot slot
	id   pcommon.TraceID
	// facts is nil until the trace shows a GenAI span. Until then links has its spans,
	// as one of them may yet prove to be the hop between a tool and a remote agent.
	facts *genaiguard.Trace
	links []link
	// seen is the spans that were delivered, or are held for delivery. It is sorted.
	seen    []fingerprint
	waiting []*heldSpan // in the order in which they came

	latest pcommon.Timestamp // on any of its spans
	// horizon is that of the forgotten traces when its facts were started. A span that
	// began before it may have children in an earlier, forgotten part.
	horizon pcommon.Timestamp
	touched time.Time
	// judgedQuiet says that no span has come since it was judged as a quiet trace.
	judgedQuiet bool

	shelf  *shelf // nil once it is forgotten
	weight int    // as its shelf last counted it
}

// link is a span's place in its trace.
type link struct {
	id, parent   pcommon.SpanID
	remoteParent bool
}

const linkBytes = 17

func (l link) span(in pcommon.TraceID) genaiguard.Span {
	unknown := time.Unix(0, 0)
	return genaiguard.Span{
		TraceID: trace.TraceID(in), SpanID: trace.SpanID(l.id), ParentID: trace.SpanID(l.parent),
		RemoteParent: l.remoteParent, Start: unknown, End: unknown,
	}
}

func (t *traceState) spans() int {
	if t.facts == nil {
		return len(t.links)
	}
	return t.facts.Len()
}

// weigh returns what t counts towards its limit: its spans, or more if it is larger
// than they should be.
func (t *traceState) weigh() int {
	bytes := traceBytes + 8*cap(t.seen)
	if t.facts == nil {
		return max(t.spans(), (bytes+linkBytes*cap(t.links))/bytesPerLink)
	}
	return max(t.spans()+traceBytes/bytesPerSpan, (bytes+t.facts.Size())/bytesPerSpan)
}

func (t *traceState) removeWaiting(leaves func(*heldSpan) bool) {
	if t.waiting = slices.DeleteFunc(t.waiting, leaves); len(t.waiting) == 0 {
		t.waiting = nil
	}
}

func (t *traceState) hasSeen(f fingerprint) bool {
	_, found := slices.BinarySearch(t.seen, f)
	return found
}

// see takes spans that are sorted.
func (t *traceState) see(spans ...fingerprint) {
	if len(t.seen) == 0 {
		t.seen = slices.Clone(spans)
		return
	}
	t.seen = slices.Grow(t.seen, len(spans))
	for _, f := range spans {
		if i, found := slices.BinarySearch(t.seen, f); !found {
			t.seen = slices.Insert(t.seen, i, f)
		}
	}
}

func (t *traceState) unsee(f fingerprint) {
	if i, found := slices.BinarySearch(t.seen, f); found {
		t.seen = slices.Delete(t.seen, i, i+1)
	}
}

func (t *traceState) encode() []byte {
	var facts []byte
	if t.facts != nil {
		facts, _ = t.facts.AppendBinary(make([]byte, 0, t.facts.Size())) // appending cannot fail
	}
	seen, links := make([]byte, 0, 8*len(t.seen)), make([]byte, 0, linkBytes*len(t.links))
	for _, f := range t.seen {
		seen = binary.LittleEndian.AppendUint64(seen, uint64(f))
	}
	for _, l := range t.links {
		links = append(append(append(links, l.id[:]...), l.parent[:]...), 0)
		if l.remoteParent {
			links[len(links)-1] = 1
		}
	}
	return encodeEntry(traceEntry, t.id[:], wordField(uint64(t.latest)), wordField(uint64(t.horizon)), timeField(t.touched), seen, links, facts)
}

func decodeTrace(r *entryReader, auditor *genaiguard.Auditor) (t *traceState, err error) {
	t = &traceState{id: pcommon.TraceID(r.sized(16))}
	t.latest, t.horizon, t.touched = pcommon.Timestamp(r.word()), pcommon.Timestamp(r.word()), r.time()
	for f := range r.list(8) {
		t.seen = append(t.seen, fingerprint(binary.LittleEndian.Uint64(f)))
	}
	for l := range r.list(linkBytes) {
		t.links = append(t.links, link{pcommon.SpanID(l), pcommon.SpanID(l[8:]), l[16] != 0})
	}
	if facts := r.bytes(); len(facts) > 0 {
		t.facts, err = auditor.Restore(facts)
	}
	return t, cmp.Or(r.err, err)
}
