package genaiguardprocessor

import (
	"context"
	"encoding/binary"
	"iter"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/processor/processortest"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/genaiguard/genaiguard/internal/spanfacts"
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

// untilQuiet is longer than the default wait.
const untilQuiet = 12 * time.Second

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
	config, err := parseConfig(yaml)
	must(t, err)
	core, logs := observer.New(zap.InfoLevel)
	h := &harness{t: t, metrics: sdkmetric.NewManualReader(), logs: logs}
	factory := NewFactory()
	set := processortest.NewNopSettings(factory.Type())
	set.Logger, set.MeterProvider = zap.New(core), sdkmetric.NewMeterProvider(sdkmetric.WithReader(h.metrics))
	created, err := factory.CreateTraces(t.Context(), set, config, h)
	must(t, err)
	h.processor = created.(*guardProcessor)
	must(t, h.processor.Start(t.Context(), componenttest.NewNopHost()))
	t.Cleanup(h.shutdown)
	return h
}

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
	must(h.t, h.processor.ConsumeTraces(h.t.Context(), batchOf(spans...)))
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

// delivered counts the copies of each span that have come out, by name.
func (h *harness) delivered() map[string]int { return namesIn(h.output()) }

func (h *harness) violations(name string) (rules []string) {
	for span := range spansOf(h.output()) {
		if list, ok := span.Attributes().Get(spanfacts.Violations); ok && span.Name() == name {
			for _, rule := range list.Slice().All() {
				rules = append(rules, rule.Str())
			}
		}
	}
	return rules
}

// metric returns the sum of a metric's points, those with that reason if one is given.
func (h *harness) metric(name, reason string) (sum int64) {
	var collected metricdata.ResourceMetrics
	must(h.t, h.metrics.Collect(h.t.Context(), &collected))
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
				if why, _ := point.Attributes.Value("reason"); m.Name == metricPrefix+name && (reason == "" || why.AsString() == reason) {
					sum += point.Value
				}
			}
		}
	}
	return sum
}

func spansOf(td ptrace.Traces) iter.Seq[ptrace.Span] {
	return func(yield func(ptrace.Span) bool) {
		for _, resource := range td.ResourceSpans().All() {
			for _, scope := range resource.ScopeSpans().All() {
				for _, span := range scope.Spans().All() {
					if !yield(span) {
						return
					}
				}
			}
		}
	}
}

func namesIn(td ptrace.Traces) map[string]int {
	names := map[string]int{}
	for span := range spansOf(td) {
		names[span.Name()]++
	}
	return names
}

// plainSum adds the two standard keys, as a backend does.
func plainSum(td ptrace.Traces) (sum [2]int64) {
	for span := range spansOf(td) {
		for i, key := range []string{spanfacts.InputTokens, spanfacts.OutputTokens} {
			if count, ok := span.Attributes().Get(key); ok {
				sum[i] += count.Int()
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
		span.Attributes().PutInt(spanfacts.InputTokens, s.tokens)
		span.Attributes().PutInt(spanfacts.OutputTokens, s.tokens/10)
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
