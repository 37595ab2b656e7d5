// Agent is either process of the end-to-end run: a planner, or the remote
// sub-agent that it calls. Each prints what its model charged, as two numbers.
//
// Both report usage as many frameworks do. An agent span repeats its model
// calls, and the planner's tool span repeats what the sub-agent says it used.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard"
)

var (
	collector = flag.String("collector", "", "`address` of the Collector's OTLP/HTTP receiver")
	listen    = flag.String("listen", "", "be the sub-agent, and answer one request on this `address`")
	call      = flag.String("call", "", "be the planner, and call the sub-agent at this `address`")
	guarded   = flag.Bool("guard", false, "run an SDK guard in this process too")
)

func main() {
	flag.Parse()
	if *collector == "" || (*listen == "") == (*call == "") {
		log.Fatal("give -collector, and one of -listen and -call")
	}
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	service, work := "planner", (*agent).plan
	if *listen != "" {
		service, work = "researcher", (*agent).serve
	}
	exporter, err := otlptracehttp.New(ctx, otlptracehttp.WithEndpoint(*collector), otlptracehttp.WithInsecure())
	if err != nil {
		return err
	}
	processor := sdktrace.NewBatchSpanProcessor(exporter)
	if *guarded {
		processor = genaiguard.New(processor)
	}
	provider := sdktrace.NewTracerProvider(
		sdktrace.WithSpanProcessor(processor),
		sdktrace.WithResource(resource.NewSchemaless(attribute.String("service.name", service))),
	)

	a := &agent{tracer: provider.Tracer("e2e")}
	err = errors.Join(work(a, ctx), provider.ForceFlush(ctx), provider.Shutdown(ctx))
	fmt.Println(a.billed.InputTokens, a.billed.OutputTokens)
	return err
}

type agent struct {
	tracer trace.Tracer
	billed genaiguard.Usage
}

func (a *agent) start(ctx context.Context, operation, subject string) (context.Context, trace.Span) {
	return a.tracer.Start(ctx, operation+" "+subject, trace.WithAttributes(attribute.String("gen_ai.operation.name", operation)))
}

// chat stands in for a model call.
func (a *agent) chat(ctx context.Context, input, output int64) {
	_, span := a.start(ctx, "chat", "scripted")
	defer span.End()
	a.billed.InputTokens += input
	a.billed.OutputTokens += output
	report(span, genaiguard.Usage{InputTokens: input, OutputTokens: output})
}

func report(span trace.Span, usage genaiguard.Usage) {
	span.SetAttributes(
		attribute.Int64("gen_ai.usage.input_tokens", usage.InputTokens),
		attribute.Int64("gen_ai.usage.output_tokens", usage.OutputTokens),
	)
}
