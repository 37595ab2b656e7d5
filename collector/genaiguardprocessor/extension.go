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

// storageClients gives each processor name one client at a time. Pipelines that share
// a name get a processor each, but nothing to tell their stored spans apart.
type storageClients struct{ inUse sync.Map }

// open returns nil if the processor is to run without storage.
func (c *storageClients) open(ctx context.Context, host component.Host, setting *component.ID, id component.ID) (storage.Client, error) {
	extension, err := findStorage(host, setting)
	if extension == nil {
		return nil, err
	}
	if _, taken := c.inUse.LoadOrStore(id, true); taken {
		return nil, fmt.Errorf("%v is in several pipelines, which cannot share its storage: give each its own, such as %v/2", id, id.Type())
	}
	client, err := extension.GetClient(ctx, component.KindProcessor, id, "")
	if err != nil {
		c.inUse.Delete(id)
		return nil, fmt.Errorf("cannot open the storage: %w", err)
	}
	return exclusiveClient{client, func() { c.inUse.Delete(id) }}, nil
}

type exclusiveClient struct {
	storage.Client
	release func()
}

func (c exclusiveClient) Close(ctx context.Context) error {
	defer c.release()
	return c.Client.Close(ctx)
}
