package main

import (
	"context"
	"errors"
	"maps"
	"net/http/httptest"
	"slices"

	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard/examples/internal/receiver"
	"github.com/genaiguard/genaiguard/examples/internal/scripted"
)

// questionsPerRound differs by tenant, so that no two bills are alike.
var questionsPerRound = map[string]int{"acme": 20, "globex": 12, "initech": 8}

// A deployment is the two services, their model and their trace backend, all on loopback.
type deployment struct {
	model      *scripted.Model
	backend    *receiver.Receiver
	services   map[string]telemetry
	researcher *httptest.Server
	planner    agent
}

// A request is one question, with what the model charged for it.
type request struct {
	tenant string
	root   trace.SpanContext
	billed scripted.Bill
}

// deploy starts everything. The caller must stop it.
func deploy(ctx context.Context, with settings) (*deployment, error) {
	d := &deployment{model: scripted.Start(), backend: receiver.Start(), services: map[string]telemetry{}}
	chat := map[string]modelCall{}
	// The services share no provider, so neither guard sees the other's spans.
	for _, name := range []string{"planner", "researcher"} {
		t, err := newTelemetry(ctx, name, d.backend, with)
		if err == nil {
			d.services[name] = t
			chat[name], err = newModelCall(t, d.model)
		}
		if err != nil {
			return nil, errors.Join(err, d.stop(ctx))
		}
	}
	d.researcher = httptest.NewServer(newResearcher(d.services["researcher"], chat["researcher"]))
	d.planner = newPlanner(d.services["planner"], chat["planner"], d.researcher)
	return d, nil
}

// askRound puts every tenant's questions, in a fixed order.
func (d *deployment) askRound(ctx context.Context) (requests []request, err error) {
	for _, tenant := range tenants() {
		for range questionsPerRound[tenant] {
			asked, err := d.ask(ctx, tenant)
			if err != nil {
				return nil, err
			}
			requests = append(requests, asked)
		}
	}
	return requests, nil
}

func tenants() []string { return slices.Sorted(maps.Keys(questionsPerRound)) }

func (d *deployment) ask(ctx context.Context, tenant string) (request, error) {
	ctx, err := withTenant(ctx, tenant)
	if err != nil {
		return request{}, err
	}
	ctx, span := d.services["planner"].traces.Tracer("travel-app").Start(ctx, "plan trip")
	defer span.End()
	_, err = d.planner.run(ctx, "What should I pack for Lisbon?")
	return request{tenant: tenant, root: span.SpanContext(), billed: d.model.TakeBill()}, err
}

// drain stops serving, so that every span has ended, and then exports them.
func (d *deployment) drain(ctx context.Context) (err error) {
	d.researcher.Close()
	for _, t := range d.services {
		err = errors.Join(err, t.traces.ForceFlush(ctx))
	}
	return err
}

func (d *deployment) stop(ctx context.Context) (err error) {
	if d.researcher != nil {
		d.researcher.Close()
	}
	for _, t := range d.services {
		err = errors.Join(err, t.shutdown(ctx))
	}
	d.backend.Close()
	d.model.Close()
	return err
}
