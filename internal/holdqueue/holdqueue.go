// Package holdqueue keeps items for a limited time, and only so many of them. It
// runs no goroutine while it is empty.
package holdqueue

import (
	"sync"
	"time"

	"github.com/genaiguard/genaiguard/internal/list"
)

// Queue is safe for concurrent use. It never removes an item itself: whoever is
// told that one is due calls Remove.
type Queue[T any] struct {
	maxAge    time.Duration
	maxWeight int
	expire    func(T)

	mu       sync.Mutex
	tickets  list.List[Ticket[T]]
	weight   int
	timer    *time.Timer
	timerSet bool
	closed   bool
}

// Ticket is an item's place in a queue.
type Ticket[T any] struct {
	link     list.Link[Ticket[T]]
	item     T
	weight   int
	deadline time.Time
}

// New returns a queue that calls expire, outside its lock, with each item that has
// been in it for maxAge.
func New[T any](maxAge time.Duration, maxWeight int, expire func(T)) *Queue[T] {
	return &Queue[T]{maxAge: maxAge, maxWeight: maxWeight, expire: expire, closed: maxAge == 0}
}

// Add returns nil if the queue takes nothing: it is closed, or its age is zero.
func (q *Queue[T]) Add(item T, weight int) *Ticket[T] {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return nil
	}
	t := &Ticket[T]{item: item, weight: weight, deadline: time.Now().Add(q.maxAge)}
	t.link.Item = t
	q.tickets.MoveToBack(&t.link)
	if q.weight += weight; !q.timerSet {
		q.setTimer(q.maxAge)
	}
	return t
}

// Remove takes an item out.
func (q *Queue[T]) Remove(t *Ticket[T]) {
	q.mu.Lock()
	defer q.mu.Unlock()
	t.link.Remove()
	q.weight -= t.weight
}

// Weight returns that of all items.
func (q *Queue[T]) Weight() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.weight
}

// Overflow returns the oldest item, if the queue is too heavy.
func (q *Queue[T]) Overflow() (oldest T, overflows bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.weight <= q.maxWeight {
		return oldest, false
	}
	return q.tickets.First().item, true
}

// Items returns all items, oldest first.
func (q *Queue[T]) Items() (items []T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for t := range q.tickets.All {
		items = append(items, t.item)
	}
	return items
}

// Close makes Add refuse items, and stops the timer.
func (q *Queue[T]) Close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed = true; q.timer != nil {
		q.timer.Stop()
	}
}

func (q *Queue[T]) setTimer(after time.Duration) {
	if q.timerSet = true; q.timer == nil {
		q.timer = time.AfterFunc(after, q.expireDue)
	} else {
		q.timer.Reset(after)
	}
}

func (q *Queue[T]) expireDue() {
	for item, due := q.nextDue(); due; item, due = q.nextDue() {
		q.expire(item)
	}
}

// nextDue sets the timer again if nothing is due yet.
func (q *Queue[T]) nextDue() (item T, due bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	first := q.tickets.First()
	if first == nil || q.closed {
		q.timerSet = false
		return item, false
	}
	if wait := time.Until(first.deadline); wait > 0 {
		q.setTimer(wait)
		return item, false
	}
	return first.item, true
}
