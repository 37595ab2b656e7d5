package benchmark

import (
	"context"
	"crypto/rand"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/open-telemetry/opentelemetry-collector-contrib/extension/storage/filestorage"
	"github.com/open-telemetry/opentelemetry-collector-contrib/processor/groupbytraceprocessor"
	"github.com/open-telemetry/opentelemetry-collector-contrib/processor/transformprocessor"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/extension/extensiontest"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/processor"
	"go.opentelemetry.io/collector/processor/processortest"

	"github.com/genaiguard/genaiguard/collector/genaiguardprocessor"
)

// stage is a processor, and the settings that differ from its defaults.
type stage struct {
	factory  processor.Factory
	settings string
}

var (
	guard = []stage{{genaiguardprocessor.NewFactory(), "wait_duration: 10ms"}}
	peers = []stage{
		{groupbytraceprocessor.NewFactory(), "wait_duration: 10ms"},
		{transformprocessor.NewFactory(), `
trace_statements:
  - conditions:
      - span.attributes["gen_ai.operation.name"] == "invoke_agent"
    statements:
      - set(span.attributes["app.aggregate.usage.input_tokens"], span.attributes["gen_ai.usage.input_tokens"])
      - set(span.attributes["app.aggregate.usage.output_tokens"], span.attributes["gen_ai.usage.output_tokens"])
      - delete_key(span.attributes, "gen_ai.usage.input_tokens")
      - delete_key(span.attributes, "gen_ai.usage.output_tokens")
`},
	}
)

// pipeline is a chain of processors that ends in a summing backend.
type pipeline struct {
	first consumer.Traces
	// What has been sent and has not come out.
	spans, inputTokens atomic.Int64
	drained            chan struct{}
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// extensions is a host.
type extensions map[component.ID]component.Component

func (e extensions) GetExtensions() map[component.ID]component.Component { return e }

// withFileStorage returns a host whose file_storage has its default settings.
func withFileStorage(tb testing.TB) extensions {
	factory := filestorage.NewFactory()
	config := factory.CreateDefaultConfig().(*filestorage.Config)
	config.Directory = tb.TempDir()
	storage, err := factory.Create(tb.Context(), extensiontest.NewNopSettings(factory.Type()), config)
	must(tb, err)
	return extensions{component.NewID(factory.Type()): storage}
}

func startPipeline(tb testing.TB, host extensions, stages []stage) *pipeline {
	p := &pipeline{drained: make(chan struct{}, 1)}
	var err error
	p.first, err = consumer.NewTraces(p.receive)
	must(tb, err)
	for _, s := range slices.Backward(stages) {
		yaml, err := confmap.NewRetrievedFromYAML([]byte(s.settings))
		must(tb, err)
		settings, err := yaml.AsConf()
		must(tb, err)
		config := s.factory.CreateDefaultConfig()
		must(tb, settings.Unmarshal(config))
		set := processortest.NewNopSettings(s.factory.Type())
		set.ID = component.NewIDWithName(s.factory.Type(), rand.Text()) // guards that share a name go without storage
		created, err := s.factory.CreateTraces(tb.Context(), set, config, p.first)
		must(tb, err)
		must(tb, created.Start(tb.Context(), host))
		tb.Cleanup(func() { must(tb, created.Shutdown(context.Background())) })
		p.first = created
	}
	return p
}

func (p *pipeline) receive(_ context.Context, td ptrace.Traces) error {
	var sum int64
	for _, resource := range td.ResourceSpans().All() {
		for _, scope := range resource.ScopeSpans().All() {
			for _, span := range scope.Spans().All() {
				if count, ok := span.Attributes().Get(inputTokens); ok {
					sum += count.Int()
				}
			}
		}
	}
	p.inputTokens.Add(-sum)
	if p.spans.Add(-int64(td.SpanCount())) == 0 {
		p.drained <- struct{}{}
	}
	return nil
}

// prepare returns the batches for one call of run.
func (p *pipeline) prepare(w workload, count int) []ptrace.Traces {
	batches, billed := w.batches(count)
	p.spans.Add(int64(len(batches) * batchSpans))
	if !w.plain {
		p.inputTokens.Add(billed)
	}
	return batches
}

// run returns when every span has come out, and fails unless they sum to the bill.
func (p *pipeline) run(tb testing.TB, batches []ptrace.Traces) {
	for i, td := range batches {
		batches[i] = ptrace.Traces{}
		if err := p.first.ConsumeTraces(tb.Context(), td); err != nil {
			tb.Fatal(err)
		}
	}
	select {
	case <-p.drained:
	case <-time.After(time.Minute):
		tb.Fatalf("%d spans never came out", p.spans.Load())
	}
	if missing := p.inputTokens.Load(); missing != 0 {
		tb.Fatalf("the output differs from the bill by %d input tokens", -missing)
	}
}

func TestBothPipelinesReachTheBill(t *testing.T) {
	for name, stages := range map[string][]stage{"peers": peers, "guard": guard} {
		for _, w := range workloads {
			if name == "peers" && !w.suitsPeers() {
				continue
			}
			t.Run(name+"/"+w.name, func(t *testing.T) {
				p := startPipeline(t, withFileStorage(t), stages)
				p.run(t, p.prepare(w, 2))
			})
		}
	}
}
