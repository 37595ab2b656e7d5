package genaiguard

// This file is the form in which a Trace keeps its spans. The Collector processor
// stores it on disk, so a change needs a new storedVersion and a reader for the old.

import (
	"github.com/genaiguard/genaiguard/internal/packed"
)

const storedVersion = 1

// entry is one finished span, as it was added.
type entry struct {
	id, parent uint64
	start, end int64
	name       string
	// span is nil for a plain span that is no root.
	span *span

	remoteParent, incomplete bool
	// waits says that Add asked the caller to hold it.
	waits bool

	size int // in bytes, when packed

	// These are worked out when it is unpacked.
	node  *node
	first int // the copy of this span that counts
}

func (e *entry) isRoot() bool { return e.parent == 0 || e.remoteParent }

func (e *entry) usage() figures {
	if e.span == nil || !e.span.sampled {
		return figures{}
	}
	return e.span.whole
}

// code writes e to c, or reads it into e and a span from newSpan.
func (e *entry) code(c *packed.Codec, newSpan func() *span) {
	hasSpan, length := e.span != nil, e.end-e.start
	c.Bools(&hasSpan, &e.waits, &e.remoteParent, &e.incomplete)
	c.Word(&e.id)
	c.Word(&e.parent)
	c.Ints(&e.start, &length)
	c.Strings(&e.name)
	if e.end = e.start + length; !hasSpan {
		return
	}
	if e.span == nil {
		e.span = newSpan()
	}
	s := e.span
	c.Bools(&s.sampled, &s.remoteEcho)
	c.Word(&s.process)
	c.Strings(&s.scope.Name, &s.scope.Version)
	s.Code(c)
	c.List(&s.labels)
}

// links is what a stored verdict says of other spans.
type links struct {
	twinID uint64
	// If a call is listed as a reply, these are the scopes of its twins, and the
	// figures of them all.
	absorbed []string
	figures  figures
	listed   bool
}

// codeVerdict writes or reads what was decided about a span that has left.
func (s *span) codeVerdict(c *packed.Codec, l *links) {
	hasTwin := s.twin != nil
	untouched := s.keep == s.whole && s.standsFor == s.whole && s.model() == s.Model
	c.Bools(&untouched, &l.listed, &s.inTotal, &s.hasTotal, &hasTwin, &s.silent, &s.unreported, &s.copyOfOthers, &s.uncertain, &s.aboveUsage)
	packed.Enum(c, &s.broken, 1<<ruleCount)
	packed.Enum(c, &s.toolID, idVerdictCount)
	packed.Enum(c, &s.summary, summaryCount)
	if untouched {
		s.keep, s.standsFor = s.whole, s.whole
	} else {
		s.keep.Code(c)
		s.standsFor.Code(c)
		s.credited.Code(c)
		packed.Enum(c, &s.gainedBy, ruleCount)
		gained := packed.Made(&s.gained)
		c.Strings(&gained.costKey, &gained.model)
	}
	if s.broken.has(UsageAmbiguous) {
		s.excess.Code(c)
	}
	if s.hasTotal {
		s.total.Code(c)
	}
	if l.listed {
		if c.List(&l.absorbed); len(l.absorbed) > 0 {
			l.figures.Code(c)
		}
	}
	if hasTwin {
		c.Word(&l.twinID)
		c.Word(&s.duplicateOf)
		packed.Made(&s.twin).elsewhere.Code(c)
		c.Bools(&s.twin.isReplay)
	}
}

// needsVerdict reports whether the guard may edit a span, other than as a root.
func (s *span) needsVerdict() bool {
	return s.dependsOnBeneath() || s.Invalid != nil || s.Earlier != nil && s.Earlier.HasTotal
}
