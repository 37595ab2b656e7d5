package genaiguardprocessor

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"sync"
	"testing"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/extension/xextension/storage"
)

// disk is a storage extension that writes each batch as one, like file_storage.
type disk struct {
	component.StartFunc
	component.ShutdownFunc

	mu      sync.Mutex
	entries map[string][]byte
	full    bool
	// current is the only client whose writes count.
	current *diskClient
}

func newDisk() *disk { return &disk{entries: map[string][]byte{}} }

func (d *disk) host() extensions { return extensions{component.MustNewID("file_storage"): d} }

func (d *disk) GetClient(context.Context, component.Kind, component.ID, string) (storage.Client, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.current = &diskClient{d}
	return d.current, nil
}

func (d *disk) change(change func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
}

func (d *disk) setFull(full bool) { d.change(func() { d.full = full }) }

func (d *disk) snapshot() (entries map[string][]byte) {
	d.change(func() { entries = maps.Clone(d.entries) })
	return entries
}

func (d *disk) contains(text string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(d.snapshot())), func(value []byte) bool {
		return bytes.Contains(value, []byte(text))
	})
}

type diskClient struct{ *disk }

func (c *diskClient) Batch(_ context.Context, ops ...*storage.Operation) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current != c {
		return nil
	}
	if c.full && slices.ContainsFunc(ops, func(op *storage.Operation) bool { return op.Type == storage.Set }) {
		return storage.ErrStorageFull
	}
	for _, op := range ops {
		switch op.Type {
		case storage.Get:
			op.Value = bytes.Clone(c.entries[op.Key])
		case storage.Set:
			c.entries[op.Key] = bytes.Clone(op.Value)
		case storage.Delete:
			delete(c.entries, op.Key)
		}
	}
	return nil
}

func (c *diskClient) Get(ctx context.Context, key string) ([]byte, error) {
	op := storage.GetOperation(key)
	err := c.Batch(ctx, op)
	return op.Value, err
}

func (c *diskClient) Set(ctx context.Context, key string, value []byte) error {
	return c.Batch(ctx, storage.SetOperation(key, value))
}

func (c *diskClient) Delete(ctx context.Context, key string) error {
	return c.Batch(ctx, storage.DeleteOperation(key))
}

func (*diskClient) Close(context.Context) error { return nil }

func startWithDisk(t *testing.T, yaml string) (*harness, *disk) {
	d := newDisk()
	return startOn(t, d.host(), yaml), d
}

// crash stops h from writing or delivering anything more.
func (h *harness) crash(d *disk) {
	d.change(func() { d.current = nil })
	h.failWith(errBusy)
	h.shutdown()
}

// restart returns a new processor whose output follows that of h.
func (h *harness) restart(d *disk) *harness {
	h.shutdown()
	next := create(h.t, NewFactory(), "")
	next.batches, next.clients = h.batches, h.clients
	must(h.t, next.processor.Start(h.t.Context(), d.host()))
	return next
}

func (h *harness) crashAndRestart(d *disk) *harness {
	h.crash(d)
	return h.restart(d)
}
