// Package inflight lets a flush wait for the deliveries that were under way when
// it began, and for no later ones, so that steady traffic cannot starve it.
package inflight

import (
	"context"
	"slices"
	"sync/atomic"
)

// Group counts deliveries. Its owner's lock must guard Enter and Seal.
type Group struct {
	current *Batch
	sealed  []*Batch
}

// Batch is the deliveries that began between two flushes.
type Batch struct {
	entered int64
	// left counts up. Sealing takes entered from it, so that the last to leave finds zero.
	left atomic.Int64
	over chan struct{}
	_    [40]byte // keeps other groups' batches off its cache line
}

// Enter notes a delivery, which must call Leave when it is done.
func (g *Group) Enter() *Batch {
	if g.current == nil {
		g.current = new(Batch)
	}
	g.current.entered++
	return g.current
}

// Leave ends a delivery. It needs no lock.
func (b *Batch) Leave() {
	if b.left.Add(1) == 0 {
		close(b.over)
	}
}

// Seal returns the deliveries that are under way.
func (g *Group) Seal() (pending Pending) {
	if b := g.current; b != nil && b.left.Load() != b.entered {
		b.over = make(chan struct{})
		if b.left.Add(-b.entered) == 0 {
			close(b.over)
		}
		g.current, g.sealed = nil, append(g.sealed, b)
	}
	g.sealed = slices.DeleteFunc(g.sealed, func(b *Batch) bool { return b.left.Load() == 0 })
	for _, b := range g.sealed {
		pending = append(pending, b.over)
	}
	return pending
}

// Pending is work that is closed, channel by channel, as it completes.
type Pending []<-chan struct{}

// Wait returns once all is done, or with the cause of the end of ctx.
func (p Pending) Wait(ctx context.Context) error {
	for _, done := range p {
		select {
		case <-done:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}
