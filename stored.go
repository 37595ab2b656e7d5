package genaiguard

// This file is the form in which a Trace keeps its spans. The Collector processor
// stores it on disk, so a change needs a new storedVersion and a reader for the old.

import (
	"cmp"
	"fmt"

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

// AppendBinary appends all that t knows, in a versioned form that [Auditor.Restore]
// reads in this release and in later ones.
func (t *Trace) AppendBinary(buffer []byte) ([]byte, error) {
	c := packed.Writer(append(buffer, storedVersion))
	facts := t.facts.String()
	t.code(&c, &facts)
	return c.Written(), nil
}

func (t *Trace) code(c *packed.Codec, facts *string) {
	c.Bytes(t.id[:])
	c.Bools(&t.hasGenAI)
	c.Ints(&t.spans, &t.waiting, &t.firstStart, &t.forgottenUntil)
	c.Strings(facts)
	packed.Len(c, &t.verdicts)
	c.Bytes(t.verdicts)
}

// Restore returns the trace that [Trace.AppendBinary] wrote. The replies that had
// left it count as recent again.
func (a *Auditor) Restore(data []byte) (*Trace, error) {
	if len(data) == 0 || data[0] != storedVersion {
		return nil, fmt.Errorf("genaiguard: the stored trace is damaged, or not of version %d", storedVersion)
	}
	t, c := &Trace{auditor: a}, packed.Reader(string(data[1:]))
	var facts string
	t.code(&c, &facts)
	t.facts.WriteString(facts)
	f, err := t.unpack(a.recents, true)
	if err = cmp.Or(c.Err(), err); err != nil {
		return nil, fmt.Errorf("genaiguard: cannot restore a trace: %w", err)
	}
	f.rememberReplies()
	a.release(f)
	return t, nil
}
