package genaiguardprocessor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"

	"go.opentelemetry.io/collector/extension/xextension/storage"
	"go.uber.org/zap"
)

// slot is the number under which a record is stored, or zero if it has none.
// Numbers are reused, so all records can be found without listing keys, which
// not every storage extension can do.
type slot int

func (s slot) key() string { return fmt.Sprintf("%08x", int(s)) }

// lastSlotKey holds the highest slot that has been used.
const lastSlotKey = "last_slot"

// record is a part of the processor's state that outlives the process.
type record interface{ encode() []byte }

// store notes which records have changed, and writes them together. Without a
// client it does nothing.
type store struct {
	client storage.Client
	logger *zap.Logger

	// writing keeps writes in order. It is taken before state.
	writing sync.Mutex

	// state is the processor's lock. It guards the records and the fields below.
	state   sync.Locker
	changed map[slot]record // nil for one to delete
	// New records take the free slots, in order. The freed ones wait to become those.
	free, freed []slot
	last        slot
	// failure is the error of the last commit.
	failure error
}

func (s *store) isOn() bool { return s.client != nil }

// put has the next commit write r, and gives it a slot if it has none.
func (s *store) put(at *slot, r record) {
	if !s.isOn() {
		return
	}
	if *at == 0 {
		*at = s.newSlot()
	}
	s.changed[*at] = r
}

// newSlot reuses slots only once half of all are unused, and then in order. So records
// that are made together lie together, and a B-tree rewrites few pages for them.
func (s *store) newSlot() (at slot) {
	if len(s.free) == 0 && len(s.freed) > int(s.last)/2 {
		s.free, s.freed = s.freed, nil
		slices.Sort(s.free)
	}
	if len(s.free) == 0 {
		s.last++
		return s.last
	}
	at, s.free = s.free[0], s.free[1:]
	return at
}

// remove has the next commit delete a record.
func (s *store) remove(at *slot) {
	if *at != 0 {
		s.changed[*at], s.freed = nil, append(s.freed, *at)
		*at = 0
	}
}

// commit returns once all changes so far are stored. What it cannot write is left
// for the next commit. The caller must not hold the state's lock.
func (s *store) commit() error {
	if !s.isOn() {
		return nil
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	taken, sets, deletes := s.takeChanges()
	if len(sets) == 0 {
		return nil
	}
	// No one request may cancel it: it has the changes of others too.
	ctx := context.Background()
	err := s.client.Batch(ctx, append(deletes, sets...)...)
	// Deleting is what makes room on a full disk.
	if err != nil && len(deletes) > 0 && s.client.Batch(ctx, deletes...) == nil {
		maps.DeleteFunc(taken, func(_ slot, r record) bool { return r == nil })
	}

	s.state.Lock()
	defer s.state.Unlock()
	if err == nil {
		s.failure = nil
		return nil
	}
	if s.failure == nil {
		s.logger.Error("Cannot write to storage. Senders are asked to retry until that works again.", zap.Error(err))
	}
	maps.Copy(taken, s.changed)
	s.changed, s.failure = taken, fmt.Errorf("the genaiguard processor cannot write to storage: %w", err)
	return s.failure
}

func (s *store) takeChanges() (taken map[slot]record, sets, deletes []*storage.Operation) {
	s.state.Lock()
	defer s.state.Unlock()
	if len(s.changed) == 0 && s.failure == nil {
		return nil, nil, nil
	}
	taken, s.changed = s.changed, map[slot]record{}
	for _, at := range slices.Sorted(maps.Keys(taken)) {
		if r := taken[at]; r != nil {
			sets = append(sets, storage.SetOperation(at.key(), r.encode()))
		} else {
			deletes = append(deletes, storage.DeleteOperation(at.key()))
		}
	}
	return taken, append(sets, storage.SetOperation(lastSlotKey, []byte(strconv.Itoa(int(s.last))))), deletes
}

// open starts to use client, and calls visit for each entry that it has.
func (s *store) open(ctx context.Context, client storage.Client, visit func(slot, []byte) error) error {
	const pageSize, maxSlots = 1024, 1 << 26
	text, err := client.Get(ctx, lastSlotKey)
	if err != nil {
		return err
	}
	// If that is damaged, the search ends at the first empty page.
	highest, _ := strconv.Atoi(string(text))
	if highest > maxSlots {
		highest = 0
	}
	s.client, s.changed = client, map[slot]record{}
	page := make([]*storage.Operation, pageSize)
	for first := slot(1); int(first) <= highest || s.last > first-1-pageSize; first += pageSize {
		for i := range page {
			page[i] = storage.GetOperation((first + slot(i)).key())
		}
		if err := client.Batch(ctx, page...); err != nil {
			return err
		}
		for i, entry := range page {
			if entry.Value == nil {
				continue
			}
			for s.last++; s.last < first+slot(i); s.last++ {
				s.free = append(s.free, s.last)
			}
			if err := visit(s.last, entry.Value); err != nil {
				return err
			}
		}
	}
	return nil
}

// close commits, and lets go of the client.
func (s *store) close(ctx context.Context) error {
	if !s.isOn() {
		return nil
	}
	return errors.Join(s.commit(), s.client.Close(ctx))
}
