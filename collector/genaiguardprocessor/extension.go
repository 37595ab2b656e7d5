package genaiguardprocessor

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/extension/xextension/storage"
)

var noStorage = component.MustNewID("none")

// findStorage returns the extension that a setting stands for, or nil for none.
func findStorage(host component.Host, setting *component.ID) (only storage.Extension, err error) {
	if setting != nil && *setting == noStorage {
		return nil, nil
	}
	var names []string
	for id, extension := range host.GetExtensions() {
		if candidate, ok := extension.(storage.Extension); ok && (setting == nil || *setting == id) {
			only, names = candidate, append(names, id.String())
		}
	}
	slices.Sort(names)
	switch {
	case len(names) > 1:
		return nil, fmt.Errorf("the Collector has several storage extensions: set storage to one of %v, or to %v", names, noStorage)
	case setting != nil && only == nil:
		return nil, fmt.Errorf("storage: %v is no storage extension in service::extensions", setting)
	}
	return only, nil
}

// namesInUse counts the processors of each name. Pipelines that share a name get a
// processor each, but nothing to tell their stored spans apart. A Collector creates
// them all before it starts one.
type namesInUse struct {
	mu     sync.Mutex
	counts map[component.ID]int
}

func (n *namesInUse) add(id component.ID, delta int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.counts[id] += delta
}

func (n *namesInUse) isShared(id component.ID) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.counts[id] > 1
}

// openStorage returns nil if the processor is to run without storage.
func (p *guardProcessor) openStorage(ctx context.Context, host component.Host) (storage.Client, error) {
	extension, err := findStorage(host, p.config.Storage)
	if extension == nil {
		return nil, err
	}
	if p.names.isShared(p.id) {
		err := fmt.Errorf("%v is in several pipelines, which cannot share its storage: give each its own, such as %v/2", p.id, p.id.Type())
		if p.config.Storage != nil {
			return nil, err
		}
		// Storage was not asked for, so it must not keep the Collector from starting.
		p.telemetry.storageUnusable(err)
		return nil, nil
	}
	client, err := extension.GetClient(ctx, component.KindProcessor, p.id, "")
	if err != nil {
		return nil, fmt.Errorf("cannot open the storage: %w", err)
	}
	return client, nil
}
