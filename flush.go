package genaiguard

import (
	"context"
	"errors"
	"sync/atomic"
	"time"
)

// maxFlushWait ends a wait that its context would not. A next processor that
// flushes the guard from its own OnEnd would otherwise wait for itself for ever.
const maxFlushWait = time.Minute

var errStillPassing = errors.New("genaiguard: the next processor or the violation handler has been blocked for a minute")

// passage counts the deliveries that left a shard between two flushes. A flush
// seals it and waits for just those, so steady traffic cannot starve the flush.
type passage struct {
	entered int64 // guarded by the shard's lock
	// left counts up. Sealing takes entered from it, so that the last to leave finds zero.
	left atomic.Int64
	over chan struct{}
	_    [40]byte // keeps other shards' passages off its cache line
}

func (p *passage) enter() *passage {
	p.entered++
	return p
}

func (p *passage) leave() {
	if p.left.Add(1) == 0 {
		close(p.over)
	}
}

func (p *passage) inUse() bool { return p.left.Load() != p.entered }

func (p *passage) isOver() bool { return p.left.Load() == 0 }

func (p *passage) seal() *passage {
	p.over = make(chan struct{})
	if p.left.Add(-p.entered) == 0 {
		close(p.over)
	}
	return p
}

// pendingWork is closed, channel by channel, as a part of a flush completes.
type pendingWork []<-chan struct{}

// drain releases every held span. They are passed on by another goroutine, so
// that a next processor which blocks cannot outlast the caller's context.
// Passing and reporting are apart, so that a handler which blocks keeps no span
// from being flushed.
func (p *Processor) drain(to phase) (passing, reporting pendingWork) {
	var released []delivery
	for i := range p.shards {
		d, passages := p.shards[i].drain(to)
		if d.judged != nil {
			released = append(released, d)
		}
		for _, passage := range passages {
			passing = append(passing, passage.over)
		}
	}
	if len(released) == 0 {
		return passing, nil
	}
	reported := make(chan struct{})
	go func() {
		defer close(reported)
		var violations []Violation
		for i := range released {
			violations = append(violations, p.outlet.pass(&released[i])...)
		}
		p.outlet.report(violations)
	}()
	return passing, pendingWork{reported}
}

func (w pendingWork) wait(ctx context.Context) error {
	if len(w) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, maxFlushWait, errStillPassing)
	defer cancel()
	for _, done := range w {
		select {
		case <-done:
		case <-ctx.Done():
			if cause := context.Cause(ctx); errors.Is(cause, errStillPassing) {
				return cause
			}
			return ctx.Err()
		}
	}
	return nil
}
