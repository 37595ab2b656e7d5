package genaiguardprocessor

import (
	"context"
	"encoding/binary"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/processor"
	"go.opentelemetry.io/collector/processor/processortest"
	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/genaiguard/genaiguard"
)

const (
	inputKey     = "gen_ai.usage.input_tokens"
	outputKey    = "gen_ai.usage.output_tokens"
	metricPrefix = "otelcol_processor_genaiguard_"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// pass lets d go by on the clock of a synctest bubble.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// inBubble is a subtest with a clock of its own.
func inBubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

// These are longer than the default wait_duration and max_wait_duration.
const (
	untilQuiet   = 12 * time.Second
	untilSettled = 62 * time.Second
)

func parseConfig(yaml string) (*Config, error) {
	retrieved, err := confmap.NewRetrievedFromYAML([]byte(yaml))
	if err != nil {
		return nil, err
	}
	settings, err := retrieved.AsConf()
	if err != nil {
		return nil, err
	}
	config := createDefaultConfig().(*Config)
	if err := settings.Unmarshal(config); err != nil {
		return nil, err
	}
	return config, confmap.Validate(config)
}

// harness is a running processor and the consumer after it.
type harness struct {
	t         *testing.T
	processor *guardProcessor
	metrics   *sdkmetric.ManualReader
	logs      *observer.ObservedLogs
	mutates   bool

	mu      sync.Mutex
	answer  func(context.Context, ptrace.Traces) error
	batches []ptrace.Traces
	clients []client.Info
}

func start(t *testing.T, yaml string) *harness {
	t.Helper()
	return startOn(t, extensions{}, yaml)
}

func startOn(t *testing.T, host component.Host, yaml string) *harness {
	t.Helper()
	h := create(t, NewFactory(), yaml)
	must(t, h.processor.Start(t.Context(), host))
	return h
}

func create(t *testing.T, factory processor.Factory, yaml string) *harness {
	t.Helper()
	config, err := parseConfig(yaml)
	must(t, err)
	core, logs := observer.New(zap.InfoLevel)
	h := &harness{t: t, metrics: sdkmetric.NewManualReader(), logs: logs}
	set := processortest.NewNopSettings(factory.Type())
	set.ID = component.NewID(factory.Type())
	set.Logger, set.MeterProvider = zap.New(core), sdkmetric.NewMeterProvider(sdkmetric.WithReader(h.metrics))
	created, err := factory.CreateTraces(t.Context(), set, config, h)
	must(t, err)
	h.processor = created.(*guardProcessor)
	t.Cleanup(h.shutdown)
	return h
}

// extensions is a host.
type extensions map[component.ID]component.Component

func (e extensions) GetExtensions() map[component.ID]component.Component { return e }

func (h *harness) Capabilities() consumer.Capabilities {
	return consumer.Capabilities{MutatesData: h.mutates}
}

func (h *harness) ConsumeTraces(ctx context.Context, td ptrace.Traces) error {
	h.mu.Lock()
	answer := h.answer
	h.mu.Unlock()
	if answer != nil {
		if err := answer(ctx, td); err != nil {
			return err
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.batches, h.clients = append(h.batches, td), append(h.clients, client.FromContext(ctx))
	return nil
}

// answerWith puts a step before the consumer, which takes a batch only if that returns nil.
func (h *harness) answerWith(answer func(context.Context, ptrace.Traces) error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.answer = answer
}

func (h *harness) failWith(err error) {
	h.answerWith(func(context.Context, ptrace.Traces) error { return err })
}

func (h *harness) send(spans ...testSpan) {
	h.t.Helper()
	h.sendAll(batchOf(spans...))
}

func (h *harness) sendAll(batches ...ptrace.Traces) {
	h.t.Helper()
	for _, td := range batches {
		must(h.t, h.processor.ConsumeTraces(h.t.Context(), td))
	}
}

func (h *harness) shutdown() {
	h.t.Helper()
	must(h.t, h.processor.Shutdown(context.Background()))
}

func (h *harness) output() ptrace.Traces {
	h.mu.Lock()
	defer h.mu.Unlock()
	all := ptrace.NewTraces()
	for _, td := range h.batches {
		copyOf(td).ResourceSpans().MoveAndAppendTo(all.ResourceSpans())
	}
	return all
}

func (h *harness) discardOutput() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.batches, h.clients = nil, nil
}

// delivered counts the copies of each span that have come out, by name.
func (h *harness) delivered() map[string]int { return namesIn(h.output()) }

func (h *harness) violations(name string) (rules []string) {
	for span := range spansOf(h.output()) {
		if span.Name() == name {
			rules = append(rules, flagsOn(span)...)
		}
	}
	return rules
}

// metric returns the sum of one of the processor's own metrics, for a reason if one is given.
func (h *harness) metric(name, reason string) (sum int64) {
	for why, value := range h.metricBy(metricPrefix+name, "reason") {
		if reason == "" || why == reason {
			sum += value
		}
	}
	return sum
}

// metricBy returns a metric's values by those of one attribute.
func (h *harness) metricBy(name string, key attribute.Key) map[string]int64 {
	var collected metricdata.ResourceMetrics
	must(h.t, h.metrics.Collect(h.t.Context(), &collected))
	values := map[string]int64{}
	for _, scope := range collected.ScopeMetrics {
		for _, m := range scope.Metrics {
			var points []metricdata.DataPoint[int64]
			switch data := m.Data.(type) {
			case metricdata.Sum[int64]:
				points = data.DataPoints
			case metricdata.Gauge[int64]:
				points = data.DataPoints
			}
			for _, point := range points {
				if value, _ := point.Attributes.Value(key); m.Name == name {
					values[value.AsString()] += point.Value
				}
			}
		}
	}
	return values
}

func copyOf(td ptrace.Traces) ptrace.Traces {
	batch := ptrace.NewTraces()
	td.CopyTo(batch)
	return batch
}

func namesIn(td ptrace.Traces) map[string]int {
	names := map[string]int{}
	for span := range spansOf(td) {
		names[span.Name()]++
	}
	return names
}

func flagsIn(td ptrace.Traces) map[string]int {
	counts := map[string]int{}
	for span := range spansOf(td) {
		for _, rule := range flagsOn(span) {
			counts[rule]++
		}
	}
	return counts
}

func flagsOn(span ptrace.Span) (rules []string) {
	if list, ok := span.Attributes().Get(string(genaiguard.ViolationsKey)); ok {
		for _, rule := range list.Slice().All() {
			rules = append(rules, rule.Str())
		}
	}
	return rules
}

// plainSum adds the two standard keys, as a backend does.
func plainSum(td ptrace.Traces) [2]int64 { return [2]int64{sumOf(td, inputKey), sumOf(td, outputKey)} }

// sumOf adds, of each span, the first of these attributes that it has.
func sumOf(td ptrace.Traces, keys ...string) (sum int64) {
	for span := range spansOf(td) {
		for _, key := range keys {
			if value, ok := span.Attributes().Get(key); ok {
				count, _ := strconv.ParseFloat(value.AsString(), 64) // what is no number counts as zero
				sum += int64(count)
				break
			}
		}
	}
	return sum
}

// testSpan is named for its operation. It has ten input tokens to one of output.
type testSpan struct {
	trace, id, parent uint64
	name              string
	tokens            int64
	content           string
	began             time.Duration // after testEpoch; it lasts a second
}

var testEpoch = time.Date(1999, 1, 1, 0, 0, 0, 0, time.UTC)

func agent(trace uint64, tokens int64) testSpan {
	return testSpan{trace: trace, id: 1, name: "invoke_agent", tokens: tokens}
}

func chat(trace, id, parent uint64, tokens int64) testSpan {
	return testSpan{trace: trace, id: id, parent: parent, name: "chat", tokens: tokens}
}

func plain(trace, id, parent uint64) testSpan {
	return testSpan{trace: trace, id: id, parent: parent, name: "GET"}
}

func spanID(n uint64) (id pcommon.SpanID) {
	binary.BigEndian.PutUint64(id[:], n)
	return id
}

func traceID(n uint64) (id pcommon.TraceID) {
	binary.BigEndian.PutUint64(id[8:], n)
	return id
}

func (s testSpan) writeTo(span ptrace.Span) {
	span.SetTraceID(traceID(s.trace))
	span.SetSpanID(spanID(s.id))
	span.SetParentSpanID(spanID(s.parent))
	span.SetName(s.name)
	span.SetStartTimestamp(pcommon.NewTimestampFromTime(testEpoch.Add(s.began)))
	span.SetEndTimestamp(pcommon.NewTimestampFromTime(testEpoch.Add(s.began + time.Second)))
	if s.tokens > 0 {
		span.Attributes().PutStr("gen_ai.operation.name", s.name)
		span.Attributes().PutInt(inputKey, s.tokens)
		span.Attributes().PutInt(outputKey, s.tokens/10)
	}
	if s.content != "" {
		span.Attributes().PutStr("gen_ai.input.messages", s.content)
	}
}

func batchOf(spans ...testSpan) ptrace.Traces {
	td := ptrace.NewTraces()
	list := td.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
	for _, s := range spans {
		s.writeTo(list.AppendEmpty())
	}
	return td
}
