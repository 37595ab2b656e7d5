// Package list is a doubly linked list whose links live in the items, so that,
// unlike container/list, it allocates nothing.
package list

// Link makes an item listable. An item is in one list at a time.
type Link[T any] struct {
	// Item is the value that holds this link.
	Item       *T
	prev, next *Link[T]
	list       *List[T]
}

// Remove takes the item out of its list, if it is in one.
func (l *Link[T]) Remove() {
	if l.list == nil {
		return
	}
	if l.prev == nil {
		l.list.first = l.next
	} else {
		l.prev.next = l.next
	}
	if l.next == nil {
		l.list.last = l.prev
	} else {
		l.next.prev = l.prev
	}
	l.prev, l.next, l.list = nil, nil, nil
}

// List is a queue of items. The zero value is empty and ready.
type List[T any] struct{ first, last *Link[T] }

// First returns the item that has been in the list longest, or nil.
func (q *List[T]) First() *T {
	if q.first == nil {
		return nil
	}
	return q.first.Item
}

// Last returns the newest item, or nil.
func (q *List[T]) Last() *T {
	if q.last == nil {
		return nil
	}
	return q.last.Item
}

// MoveToBack makes an item the newest of q, whichever list it was in.
func (q *List[T]) MoveToBack(l *Link[T]) {
	l.Remove()
	if l.list, l.prev = q, q.last; q.last == nil {
		q.first = l
	} else {
		q.last.next = l
	}
	q.last = l
}

// All yields the items, oldest first. The list must not change meanwhile.
func (q *List[T]) All(yield func(*T) bool) {
	for l := q.first; l != nil && yield(l.Item); {
		l = l.next
	}
}
