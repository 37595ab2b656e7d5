package genaiguard

import (
	"cmp"
	"fmt"

	"github.com/genaiguard/genaiguard/internal/packed"
)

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
