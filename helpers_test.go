package genaiguard_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/internal/recorded"
)

const (
	inputKey      = "gen_ai.usage.input_tokens"
	outputKey     = "gen_ai.usage.output_tokens"
	cacheKey      = "gen_ai.usage.cache_read.input_tokens"
	reasoningKey  = "gen_ai.usage.reasoning.output_tokens"
	costKey       = "gen_ai.usage.cost"
	toolIDKey     = "gen_ai.tool.call.id"
	messagesKey   = "gen_ai.output.messages"
	violationsKey = "genaiguard.violations"
	accountingKey = "genaiguard.trace.accounting"
)

// The SDK's error handler is global, and most tests cause errors on purpose.
var ignoreErrors = otel.ErrorHandlerFunc(func(error) {})

func TestMain(m *testing.M) {
	otel.SetErrorHandler(ignoreErrors)
	os.Exit(m.Run())
}

func captureErrors(t *testing.T) func() []string {
	var mu sync.Mutex
	var messages []string
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		mu.Lock()
		defer mu.Unlock()
		messages = append(messages, err.Error())
	}))
	t.Cleanup(func() { otel.SetErrorHandler(ignoreErrors) })
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(messages)
	}
}

type discard struct{}

func (discard) OnStart(context.Context, sdktrace.ReadWriteSpan) {}
func (discard) OnEnd(sdktrace.ReadOnlySpan)                     {}
func (discard) ForceFlush(context.Context) error                { return nil }
func (discard) Shutdown(context.Context) error                  { return nil }

func list(attrs ...attribute.KeyValue) []attribute.KeyValue { return attrs }

func check[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func tokens(in, out int64) genaiguard.Usage {
	return genaiguard.Usage{InputTokens: in, OutputTokens: out}
}

func usage(in, out int64) []attribute.KeyValue {
	return []attribute.KeyValue{attribute.Int64(inputKey, in), attribute.Int64(outputKey, out)}
}

func operation(name string) attribute.KeyValue {
	return attribute.String("gen_ai.operation.name", name)
}

func valueOf(attrs []attribute.KeyValue, key string) attribute.Value {
	for _, kv := range attrs {
		if string(kv.Key) == key {
			return kv.Value
		}
	}
	return attribute.Value{}
}

func usageOn(attrs []attribute.KeyValue) genaiguard.Usage {
	count := func(key string) int64 {
		v := valueOf(attrs, key)
		if v.Type() == attribute.FLOAT64 {
			return int64(v.AsFloat64())
		}
		return v.AsInt64()
	}
	return tokens(count(inputKey), count(outputKey))
}

func flagsOn(attrs []attribute.KeyValue) []string {
	return valueOf(attrs, violationsKey).AsStringSlice()
}

// sum is what a dashboard shows.
func sum(spans []genaiguard.Span) (total genaiguard.Usage) {
	for _, s := range spans {
		if u := usageOn(s.Attributes); !s.Unsampled {
			total = tokens(total.InputTokens+u.InputTokens, total.OutputTokens+u.OutputTokens)
		}
	}
	return total
}

func countsOf(u genaiguard.Usage) genaiguard.Usage { return tokens(u.InputTokens, u.OutputTokens) }

func sumOfTraceTotals(spans []genaiguard.Span) (total genaiguard.Usage) {
	for _, s := range spans {
		total.InputTokens += valueOf(s.Attributes, "genaiguard.trace.input_tokens").AsInt64()
		total.OutputTokens += valueOf(s.Attributes, "genaiguard.trace.output_tokens").AsInt64()
	}
	return total
}

// detailsOn is what a dashboard shows that knows the usual names under gen_ai.usage.
func detailsOn(spans []genaiguard.Span) (total genaiguard.Usage) {
	for _, s := range spans {
		first := func(names ...string) int64 {
			for _, name := range names {
				if v := valueOf(s.Attributes, "gen_ai.usage."+name); v.Type() != attribute.EMPTY {
					n, _ := strconv.ParseFloat(v.String(), 64) // text that is no number counts as zero
					return int64(n)
				}
			}
			return 0
		}
		total.CacheReadTokens += first("cache_read.input_tokens", "cache_read_input_tokens")
		total.CacheWriteTokens += first("cache_creation.input_tokens", "cache_write.input_tokens")
		total.ReasoningTokens += first("reasoning.output_tokens", "reasoning_tokens", "details.reasoning_tokens")
	}
	return total
}

func costOn(spans []genaiguard.Span) (total float64) {
	for _, s := range spans {
		total += valueOf(s.Attributes, costKey).AsFloat64()
	}
	return total
}

func saysInDoubt(spans []genaiguard.Span) bool {
	return slices.ContainsFunc(spans, func(s genaiguard.Span) bool {
		flags := flagsOn(s.Attributes)
		return slices.Contains(flags, "usage_ambiguous") || slices.Contains(flags, "usage_missing")
	})
}

// checkBounds leaves High out where billed tokens are on no span, and nothing shows it.
func checkBounds(t *testing.T, how string, totals genaiguard.Totals, bill genaiguard.Usage, onlyLow bool) {
	t.Helper()
	low, high := totals.Low, totals.High
	if low.InputTokens > bill.InputTokens || low.OutputTokens > bill.OutputTokens ||
		!onlyLow && (high.InputTokens < bill.InputTokens || high.OutputTokens < bill.OutputTokens) {
		t.Errorf("%s: the bill, %v, is not between %v and %v", how, bill, low, high)
	}
}

// collector holds spans as a caller of an Auditor does.
type collector struct {
	auditor *genaiguard.Auditor
	order   []trace.TraceID
	traces  map[trace.TraceID]*genaiguard.Trace
	waiting map[trace.TraceID][]genaiguard.Span
	out     []genaiguard.Span
}

func newCollector(t testing.TB, opts ...genaiguard.Option) *collector {
	auditor, err := genaiguard.NewAuditor(opts...)
	must(t, err)
	return &collector{auditor: auditor, traces: map[trace.TraceID]*genaiguard.Trace{}, waiting: map[trace.TraceID][]genaiguard.Span{}}
}

func (c *collector) traceOf(s genaiguard.Span) *genaiguard.Trace {
	if c.traces[s.TraceID] == nil {
		c.traces[s.TraceID], c.order = c.auditor.NewTrace(s.TraceID), append(c.order, s.TraceID)
	}
	return c.traces[s.TraceID]
}

func (c *collector) take(s genaiguard.Span, waits bool) {
	if waits {
		c.waiting[s.TraceID] = append(c.waiting[s.TraceID], s)
	} else {
		c.out = append(c.out, s)
	}
}

func (c *collector) add(s genaiguard.Span) { c.take(s, c.traceOf(s).Add(s)) }

// receive takes spans of one trace, and lets each leave that is ready.
func (c *collector) receive(spans ...genaiguard.Span) *genaiguard.Trace {
	t := c.traceOf(spans[0])
	waits, edits := t.Receive(slices.Values(spans))
	for i, s := range spans {
		c.take(s, waits[i])
	}
	c.release(edits)
	return t
}

func (c *collector) release(edits []genaiguard.Edit) {
	for _, edit := range edits {
		held := c.waiting[edit.TraceID]
		i := slices.IndexFunc(held, func(s genaiguard.Span) bool { return s.SpanID == edit.SpanID })
		s := held[i]
		s.Attributes = edit.Apply(s.Attributes)
		c.out, c.waiting[edit.TraceID] = append(c.out, s), slices.Delete(held, i, i+1)
	}
}

func (c *collector) settleAll() {
	for _, id := range c.order {
		c.release(c.traces[id].Settle(false))
	}
}

// arrive sends spans through an Auditor one at a time, settling after every so many.
func arrive(t testing.TB, spans []genaiguard.Span, settleEvery int, opts ...genaiguard.Option) []genaiguard.Span {
	c := newCollector(t, opts...)
	for i, s := range spans {
		if c.add(s); (i+1)%settleEvery == 0 {
			c.settleAll()
		}
	}
	c.settleAll()
	return c.out
}

// arrivePromptly lets each span leave as soon as it is ready.
func arrivePromptly(t testing.TB, spans []genaiguard.Span, opts ...genaiguard.Option) []genaiguard.Span {
	c := newCollector(t, opts...)
	for _, s := range spans {
		c.receive(s)
	}
	c.settleAll()
	return c.out
}

// arriveWithRestarts is arrivePromptly, with the traces stored and restored after each span.
func arriveWithRestarts(t testing.TB, spans []genaiguard.Span, newestFirst bool) []genaiguard.Span {
	c := newCollector(t)
	for _, s := range spans {
		c.receive(s)
		c.auditor = newCollector(t).auditor
		order := slices.Clone(c.order)
		if newestFirst {
			slices.Reverse(order)
		}
		for _, id := range order {
			stored, err := c.traces[id].AppendBinary(nil)
			must(t, err)
			c.traces[id], err = c.auditor.Restore(stored)
			must(t, err)
		}
	}
	c.settleAll()
	return c.out
}

func exported(sink *tracetest.SpanRecorder) (spans []genaiguard.Span) {
	for _, s := range sink.Ended() {
		spans = append(spans, genaiguard.SpanOf(s))
	}
	return spans
}

// guarded returns what leaves a guard that the spans are played through.
func guarded(t testing.TB, player recorded.Player, spans []genaiguard.Span, opts ...genaiguard.Option) []genaiguard.Span {
	t.Helper()
	sink := tracetest.NewSpanRecorder()
	must(t, player.Play(spans, genaiguard.New(sink, opts...)).Shutdown(context.Background()))
	return exported(sink)
}

func spanID(n int) (id trace.SpanID) {
	binary.BigEndian.PutUint64(id[:], uint64(n))
	return id
}

func sortedIDs(spans []genaiguard.Span) (ids []string) {
	for _, s := range spans {
		ids = append(ids, s.TraceID.String()+s.SpanID.String())
	}
	slices.Sort(ids)
	return ids
}

// textOf returns attributes in a form that go-cmp prints well.
func textOf(attrs []attribute.KeyValue) map[string]string {
	text := map[string]string{}
	for _, kv := range attrs {
		text[string(kv.Key)] = kv.Value.String()
	}
	return text
}

func attributesByID(spans []genaiguard.Span) map[string]map[string]string {
	byID := map[string]map[string]string{}
	for _, s := range spans {
		byID[s.Name+" "+s.SpanID.String()] = textOf(s.Attributes)
	}
	return byID
}

// applied returns the spans with the edits made.
func applied(spans []genaiguard.Span, edits []genaiguard.Edit) []genaiguard.Span {
	spans = slices.Clone(spans)
	for _, edit := range edits {
		for i, s := range spans {
			if s.TraceID == edit.TraceID && s.SpanID == edit.SpanID {
				spans[i].Attributes = edit.Apply(s.Attributes)
			}
		}
	}
	return spans
}

// tree describes a span and its descendants. Unless times are set, children run
// one after another within their parent.
type tree struct {
	span       genaiguard.Span
	children   []*tree
	start, end int
}

func plain(name string, children ...*tree) *tree {
	return &tree{span: genaiguard.Span{Name: name}, children: children}
}

func agent(name string, children ...*tree) *tree {
	return plain(name, children...).with(operation("invoke_agent"))
}

func chat(name string, children ...*tree) *tree {
	return plain(name, children...).with(operation("chat"))
}

func embed(name string, children ...*tree) *tree {
	return plain(name, children...).with(operation("embeddings"))
}

func tool(name string, children ...*tree) *tree {
	return plain(name, children...).with(operation("execute_tool"))
}

func (n *tree) with(attrs ...attribute.KeyValue) *tree {
	n.span.Attributes = append(n.span.Attributes, attrs...)
	return n
}

func (n *tree) set(key, value string) *tree { return n.with(attribute.String(key, value)) }

func (n *tree) uses(in, out int64) *tree { return n.with(usage(in, out)...) }

func (n *tree) cached(tokens int64) *tree { return n.with(attribute.Int64(cacheKey, tokens)) }

func (n *tree) costs(cost float64) *tree { return n.with(attribute.Float64(costKey, cost)) }

func (n *tree) model(name string) *tree { return n.set("gen_ai.request.model", name) }

func (n *tree) response(id string) *tree { return n.set("gen_ai.response.id", id) }

func (n *tree) runs(tool, id string) *tree { return n.set("gen_ai.tool.name", tool).set(toolIDKey, id) }

// asks records a reply that requests tools, given as name and id in turn.
func (n *tree) asks(requests ...string) *tree {
	return n.set(messagesKey, reply("On it.", requests...))
}

func reply(text string, requests ...string) string {
	parts := []string{fmt.Sprintf(`{"type":"text","content":%q}`, text)}
	for pair := range slices.Chunk(requests, 2) {
		parts = append(parts, fmt.Sprintf(`{"type":"tool_call","id":%q,"name":%q,"arguments":{"city":"Lisbon"}}`, pair[1], pair[0]))
	}
	return `[{"role":"assistant","parts":[` + strings.Join(parts, ",") + `]}]`
}

func (n *tree) event(name string, attrs ...attribute.KeyValue) *tree {
	n.span.Events = append(n.span.Events, sdktrace.Event{Name: name, Attributes: attrs})
	return n
}

func (n *tree) scope(name string) *tree {
	n.span.Scope = name
	return n
}

func (n *tree) failed() *tree {
	n.span.Failed = true
	return n
}

func (n *tree) unsampled() *tree {
	n.span.Unsampled = true
	return n
}

func (n *tree) calledRemotely() *tree {
	n.span.ParentID, n.span.RemoteParent = spanID(1<<30), true
	return n
}

// during sets the span's times, in seconds.
func (n *tree) during(start, end int) *tree {
	n.start, n.end = start, end
	return n
}

// spans returns the tree's spans in the order in which they end.
func (n *tree) spans() (spans []genaiguard.Span) {
	epoch, count := time.Unix(1_800_000_000, 0), 0
	clock := epoch
	var walk func(n *tree, parent trace.SpanID)
	walk = func(n *tree, parent trace.SpanID) {
		s := n.span
		count++
		s.TraceID, s.SpanID = trace.TraceID{1}, spanID(count)
		if parent.IsValid() {
			s.ParentID = parent
		}
		if clock = clock.Add(time.Millisecond); n.end > 0 {
			clock = epoch.Add(time.Duration(n.start) * time.Second)
		}
		s.Start = clock
		for _, child := range n.children {
			walk(child, s.SpanID)
		}
		if clock = clock.Add(time.Millisecond); n.end > 0 {
			s.End = epoch.Add(time.Duration(n.end) * time.Second)
		} else {
			s.End = clock
		}
		if s.End.After(clock) {
			clock = s.End
		}
		spans = append(spans, s)
	}
	walk(n, trace.SpanID{})
	slices.SortStableFunc(spans, func(a, b genaiguard.Span) int { return a.End.Compare(b.End) })
	return spans
}
