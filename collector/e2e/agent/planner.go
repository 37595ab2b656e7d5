package main

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard"
)

func (a *agent) plan(ctx context.Context) error {
	ctx, span := a.start(ctx, "invoke_agent", "planner")
	defer span.End()
	a.chat(ctx, 700, 60)
	if err := a.delegate(ctx); err != nil {
		return err
	}
	a.chat(ctx, 1300, 240)
	report(span, a.billed)
	return nil
}

func (a *agent) delegate(ctx context.Context) error {
	ctx, tool := a.start(ctx, "execute_tool", "research")
	defer tool.End()
	ctx, post := a.tracer.Start(ctx, "POST", trace.WithSpanKind(trace.SpanKindClient))
	defer post.End()

	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+*call, http.NoBody)
	if err != nil {
		return err
	}
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(request.Header))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	var remote genaiguard.Usage
	err = json.NewDecoder(response.Body).Decode(&remote)
	report(tool, remote)
	return errors.Join(err, response.Body.Close())
}
