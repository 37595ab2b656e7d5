package genaiguard

import (
	"time"

	"github.com/genaiguard/genaiguard/internal/spanfacts"
)

// read fills in what a span says of itself, and reports whether any of it is GenAI.
func (r *reported) read(c *config, source *spanfacts.Source) (genAI bool) {
	r.name, r.scope = source.Name, source.Scope
	genAI = c.table.Read(&r.Facts, source, c.prefix)
	r.derive()
	return genAI
}

// derive works out what follows from the facts.
func (r *reported) derive() {
	if r.whole = makeWhole(&r.Facts); r.Earlier != nil {
		r.flaggedEarlier = rulesNamed(r.Earlier.Violations)
	}
}

// clock turns times into numbers by the monotonic clock, where they have it. By the
// wall clock a child can seem to begin after a parent that it is part of has ended.
type clock struct {
	epoch      time.Time
	epochNanos int64
}

func newClock() clock {
	now := time.Now()
	return clock{now, now.UnixNano()}
}

func (c *clock) nanosOf(at time.Time) int64 { return c.epochNanos + int64(at.Sub(c.epoch)) }
