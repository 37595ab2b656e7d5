package genaiguard

import "github.com/genaiguard/genaiguard/internal/spanfacts"

// maxBacklog keeps the search for an ending span short.
const maxBacklog = 64

// backlog is what has happened in a trace that has shown only plain spans. Most
// traces never show another kind, so the judge hears of them only once one does.
type backlog []plainEvent

// plainEvent is the start or the end of a plain span.
type plainEvent struct {
	id, parentID uint64
	children     int32
	kind         parentage
	isEnd        bool
}

// putOffStart notes the start of a plain span, unless the judge must be told now.
func (t *liveTrace) putOffStart(id, parentID uint64, kind parentage) bool {
	if t.hasBegun() || len(t.backlog) >= maxBacklog {
		return false
	}
	t.backlog = append(t.backlog, plainEvent{id: id, parentID: parentID, kind: kind})
	return true
}

// putOffEnd notes the end of a plain span, if that is open in the backlog.
func (t *liveTrace) putOffEnd(id uint64, children int) bool {
	last := len(t.backlog) - 1
	for last >= 0 && t.backlog[last].id != id {
		last--
	}
	if last < 0 || t.backlog[last].isEnd {
		return false
	}
	t.backlog = append(t.backlog, plainEvent{id: id, children: int32(children), isEnd: true})
	return true
}

// catchUp comes before any use of the judge.
func (t *liveTrace) catchUp() {
	if len(t.backlog) > 0 {
		t.tellBacklog()
	}
}

// shrink is the judge's, with the backlog given up too.
func (t *liveTrace) shrink() {
	t.catchUp()
	t.backlog = nil
	t.judge.shrink()
}

func (t *liveTrace) tellBacklog() {
	for _, e := range t.backlog {
		if e.isEnd {
			t.endPlain(t.tree.Find(e.id), int(e.children))
		} else {
			t.begin(e.id, t.parentNode(e.parentID, e.kind), e.kind, spanfacts.Plain)
		}
	}
	t.backlog = t.backlog[:0]
}
