package genaiguard_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/internal/recorded"
)

var background = context.Background()

// rig is a guard in a provider, for tests that drive spans by hand.
type rig struct {
	guard    *genaiguard.Processor
	provider *sdktrace.TracerProvider
	sink     *tracetest.SpanRecorder
}

func newRig(t testing.TB, opts ...genaiguard.Option) *rig {
	sink := tracetest.NewSpanRecorder()
	r := rigAround(t, sink, opts...)
	r.sink = sink
	return r
}

func rigAround(t testing.TB, next sdktrace.SpanProcessor, opts ...genaiguard.Option) *rig {
	r := &rig{guard: genaiguard.New(next, opts...)}
	r.provider = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(r.guard))
	t.Cleanup(func() { _ = r.provider.Shutdown(background) })
	return r
}

// start begins a span whose operation is the first word of its name.
func (r *rig) start(ctx context.Context, name string, attrs ...attribute.KeyValue) (context.Context, trace.Span) {
	if op, _, ok := strings.Cut(name, " "); ok {
		attrs = append(attrs[:len(attrs):len(attrs)], operation(op))
	}
	return r.provider.Tracer("test").Start(ctx, name, trace.WithAttributes(attrs...))
}

func (r *rig) run(ctx context.Context, name string, attrs ...attribute.KeyValue) context.Context {
	ctx, span := r.start(ctx, name, attrs...)
	span.End()
	return ctx
}

func (r *rig) left() (names []string) {
	for _, s := range r.sink.Ended() {
		names = append(names, s.Name())
	}
	return names
}

// heldPair ends an agent above a live call, and returns the call.
func (r *rig) heldPair() trace.Span {
	ctx, parent := r.start(background, "invoke_agent a", usage(100, 10)...)
	_, child := r.start(ctx, "chat c", usage(100, 10)...)
	parent.End()
	return child
}

func toolAttrs(name, id string) []attribute.KeyValue {
	return list(attribute.String("gen_ai.tool.name", name), attribute.String(toolIDKey, id))
}

func asking(requests ...string) []attribute.KeyValue {
	return append(usage(1, 1), attribute.String(messagesKey, reply("On it.", requests...)))
}

// advance moves the fake clock of a synctest bubble.
func advance(d time.Duration) {
	<-time.After(d)
	synctest.Wait()
}

// hook is a next processor that calls a function in OnEnd before it records the span.
type hook struct {
	*tracetest.SpanRecorder
	onEnd func(sdktrace.ReadOnlySpan)
}

func (h hook) OnEnd(s sdktrace.ReadOnlySpan) {
	h.onEnd(s)
	h.SpanRecorder.OnEnd(s)
}

func hookedRig(t testing.TB, onEnd func(sdktrace.ReadOnlySpan), opts ...genaiguard.Option) *rig {
	h := hook{tracetest.NewSpanRecorder(), onEnd}
	r := rigAround(t, h, opts...)
	r.sink = h.SpanRecorder
	return r
}

func TestOnlyDependentSpansAreHeld(t *testing.T) {
	r := newRig(t)
	ctx, root := r.start(background, "request")
	ctx, parent := r.start(ctx, "invoke_agent a", usage(101, 11)...)
	r.run(ctx, "chat asks", asking("search", "call_1", "fetch", "call_2")...)
	r.run(ctx, "execute_tool joined", toolAttrs("search", "call_1")...)
	r.run(ctx, "execute_tool minted", toolAttrs("fetch", "job-7")...)
	_, child := r.start(ctx, "chat slow", usage(100, 10)...)
	parent.End()
	root.End()
	atOnce := []string{"chat asks", "execute_tool joined", "execute_tool minted", "request"}
	check(t, "before the child ends", r.left(), atOnce)
	child.End()
	check(t, "after", r.left(), append(atOnce, "chat slow", "invoke_agent a"))
}

func TestHoldEndsAtItsLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, genaiguard.WithMaxHold(time.Minute))
		child := r.heldPair()
		advance(time.Minute - time.Nanosecond)
		check(t, "just before", r.left(), nil)
		advance(time.Nanosecond)
		check(t, "at the limit", r.left(), []string{"invoke_agent a"})
		advance(time.Hour)
		child.End()
		out := exported(r.sink)
		check(t, "flagged", flaggedIn(out), flagged{"invoke_agent a": "usage_double_counted"})
		check(t, "total", sum(out), tokens(100, 10))
	})
}

func TestWorkersAreAwaitedForOneHold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, flagUnverified)
		request := func() context.Context {
			ctx, root := r.start(background, "invoke_agent a")
			r.run(ctx, "chat c", asking("search", "call_1")...)
			root.End()
			return ctx
		}
		prompt, tardy := request(), request()
		advance(29 * time.Second)
		r.run(prompt, "execute_tool prompt", toolAttrs("search", "job-7")...)
		advance(3 * time.Second)
		r.run(tardy, "execute_tool tardy", toolAttrs("search", "job-7")...)
		check(t, "flagged", flaggedIn(exported(r.sink)),
			flagged{"execute_tool prompt": "tool_call_id_local", "execute_tool tardy": "tool_call_id_unverified"})
	})
}

func TestAnOldAgentIsNotForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, genaiguard.WithMaxSpans(10))
		ctx, root := r.start(background, "invoke_agent old", usage(100, 10)...)
		r.run(ctx, "chat c", usage(100, 10)...)
		for range 10_000 { // each is remembered, for a worker
			r.run(background, "chat other", asking("search", "call_1")...)
		}
		advance(24 * time.Hour)
		root.End()
		check(t, "flagged", flaggedIn(exported(r.sink)), flagged{"invoke_agent old": "usage_double_counted"})
	})
}

func TestTheLongestIdleTraceIsForgottenAndSaysSo(t *testing.T) {
	r := newRig(t, genaiguard.WithMaxSpans(100))
	busyCtx, busy := r.start(background, "invoke_agent busy", usage(500, 500)...)
	idleCtx, idle := r.start(background, "invoke_agent idle", usage(100, 10)...)
	r.run(idleCtx, "chat c", usage(100, 10)...)
	for range 500 {
		r.start(background, "leak")
		r.run(busyCtx, "chat c", usage(1, 1)...)
	}
	idle.End()
	busy.End()
	check(t, "flagged", flaggedIn(exported(r.sink)),
		flagged{"invoke_agent idle": "usage_ambiguous, keeps 100/10", "invoke_agent busy": "usage_double_counted"})
}

func TestACallBeneathAForgottenSpanIsNotCountedTwiceInSilence(t *testing.T) {
	r := newRig(t)
	ctx, root := r.start(background, "request")
	ctx, parent := r.start(ctx, "invoke_agent a", usage(100, 10)...)
	dispatched := r.run(ctx, "dispatch")
	for range 5000 {
		r.run(ctx, "noise")
	}
	r.run(dispatched, "chat c", usage(100, 10)...)
	parent.End()
	root.End()
	out := exported(r.sink)
	check(t, "flagged", flaggedIn(out), flagged{"invoke_agent a": "usage_ambiguous, keeps 100/10"})
	check(t, "summary", valueOf(out[len(out)-1].Attributes, accountingKey).AsString(), "partial")
}

func TestABackgroundSpanWithANewRootLeavesATraceExact(t *testing.T) {
	r := newRig(t)
	ctx, root := r.start(background, "request")
	r.provider.Tracer("test").Start(ctx, "background", trace.WithNewRoot())
	r.run(ctx, "chat c", usage(100, 10)...)
	root.End()
	check(t, "summary", valueOf(r.sink.Ended()[1].Attributes(), accountingKey).AsString(), "exact")
}

func TestAVerdictDoesNotDependOnEarlierTraffic(t *testing.T) {
	for _, plainRuns := range []int{0, 1000} {
		r := newRig(t)
		for range plainRuns {
			r.run(background, "run")
		}
		ctx, root := r.start(background, "invoke_agent a")
		r.run(ctx, "chat quiet", usage(1, 1)...)
		ctx, sub := r.start(ctx, "run", operation("invoke_agent"))
		r.run(ctx, "chat c", asking("search", "call_1")...)
		r.run(ctx, "execute_tool t", toolAttrs("search", "job-7")...)
		sub.End()
		root.End()
		check(t, "flagged", flaggedIn(exported(r.sink)), flagged{"execute_tool t": "tool_call_id_local"})
	}
}

func TestACallCutByTheAttributeLimitIsMissing(t *testing.T) {
	for limit := range 3 {
		sink := tracetest.NewSpanRecorder()
		r := &rig{provider: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(genaiguard.New(sink)),
			sdktrace.WithRawSpanLimits(sdktrace.SpanLimits{AttributeCountLimit: limit, AttributeValueLengthLimit: -1}))}
		ctx, root := r.start(background, "request")
		_, call := r.start(ctx, "chat c")
		call.SetAttributes(usage(100, 10)...)
		call.End()
		root.End()
		check(t, "flagged", flaggedIn(exported(sink)), flagged{"request": "usage_missing"})
		check(t, "summary", valueOf(sink.Ended()[1].Attributes(), accountingKey).AsString(), "partial")
	}
}

func TestRecordToolCalls(t *testing.T) {
	r := newRig(t, flagUnverified)
	ctx, root := r.start(background, "invoke_agent a")
	ask := func(calls ...genaiguard.ToolCall) {
		ctx, span := r.start(ctx, "chat c", usage(1, 1)...)
		genaiguard.RecordToolCalls(ctx, calls...)
		span.End()
	}
	ask()
	r.run(ctx, "execute_tool unasked", toolAttrs("search", "job-6")...)
	ask(genaiguard.ToolCall{ID: "call_1", Name: "search"}, genaiguard.ToolCall{Name: "fetch"})
	r.run(ctx, "execute_tool joined", toolAttrs("search", "call_1")...)
	r.run(ctx, "execute_tool minted", toolAttrs("fetch", "job-7")...)
	root.End()
	genaiguard.RecordToolCalls(background, genaiguard.ToolCall{ID: "without a span"})
	check(t, "flagged", flaggedIn(exported(r.sink)),
		flagged{"execute_tool unasked": "tool_call_id_orphaned", "execute_tool minted": "tool_call_id_local"})
}

func TestAProcessorBesideTheGuardSeesTheOriginal(t *testing.T) {
	spans := agent("a", chat("c").uses(100, 10), tool("t").runs("x", "adk-1")).uses(100, 10).spans()
	beside := tracetest.NewSpanRecorder()
	must(t, recorded.Player{}.Play(spans, genaiguard.New(tracetest.NewSpanRecorder()), beside).Shutdown(background))
	check(t, "attributes", attributesByID(exported(beside)), attributesByID(spans))
}

func TestStrictModeRejects(t *testing.T) {
	logged := captureErrors(t)
	r := newRig(t, genaiguard.WithMode(genaiguard.Strict))
	for range 103 {
		r.heldPair().End()
	}
	check(t, "passed on", len(r.left()), 103)
	check(t, "logged", len(logged()), 103)

	err := r.provider.ForceFlush(background)
	var v genaiguard.Violation
	if !errors.As(err, &v) || !strings.HasSuffix(err.Error(), "and 3 more violations") {
		t.Fatalf("ForceFlush returned %v", err)
	}
	check(t, "violation", []string{v.Rule.String(), v.Action.String(), v.SpanName, v.Scope},
		[]string{"usage_double_counted", "reject", "invoke_agent a", "test"})
	must(t, r.provider.ForceFlush(background))
}

func TestLenientModeLogsEachRuleOnce(t *testing.T) {
	logged := captureErrors(t)
	r := newRig(t)
	for range 3 {
		r.heldPair().End()
		r.run(background, "execute_tool t", toolAttrs("x", "adk-1")...)
	}
	check(t, "logged", len(logged()), 2)
}

func TestMessagesAreTheWholeDiagnosis(t *testing.T) {
	const secret = "my secret prompt"
	var got []string
	guarded(t, recorded.Player{}, agent("planner\x1b[2J",
		chat("chat m").uses(100, 10).set(messagesKey, reply(secret, "search", "call_1")),
		tool("search").runs("search", "job-7"),
		embed("embed").set(inputKey, secret),
	).uses(100, 10).scope("app").spans(), genaiguard.WithViolationHandler(func(v genaiguard.Violation) { got = append(got, v.Error()) }))

	const inTrace = " in trace 01000000000000000000000000000000, scope "
	const unnamed = `"go.opentelemetry.io/otel/sdk/tracer") `
	check(t, "messages", got, []string{
		`genaiguard: tool_call_id_local: span "search" (0000000000000003` + inTrace + unnamed +
			`has the tool-call id "job-7", but the model asked for "search" as "call_1". ` +
			`Pass the model's id to the tool, or leave gen_ai.tool.call.id unset if the model gave none.`,
		`genaiguard: usage_invalid: span "embed" (0000000000000004` + inTrace + unnamed +
			`has a value of type STRING in gen_ai.usage.input_tokens, which is not counted. ` +
			`Write a whole number from 0 to 1000000000000, or leave the attribute out.`,
		`genaiguard: usage_double_counted: span "planner\x1b[2J" (0000000000000001` + inTrace + `"app") ` +
			`reports 100 input and 10 output tokens that are already reported beneath it, as on span "chat m" (0000000000000002). ` +
			`Record usage only on the span of the model call, or put this span's copy under app.aggregate.usage.*.`,
	})
}

func TestNonsenseOptionsLeaveTheDefaults(t *testing.T) {
	logged := captureErrors(t)
	nonsense := []genaiguard.Option{
		genaiguard.WithMode(9), genaiguard.WithAction(99, genaiguard.Reject), genaiguard.WithAction(genaiguard.UsageDoubleCounted, 9),
		genaiguard.WithAccounting(9), genaiguard.WithAggregatePrefix(""), genaiguard.WithAggregatePrefix("gen_ai.usage.total"),
		genaiguard.WithMaxHold(-1), genaiguard.WithMaxSpans(0),
	}
	harmless := []genaiguard.Option{
		nil, genaiguard.WithViolationHandler(nil), genaiguard.WithRemoteUsage(nil), genaiguard.WithMeterProvider(nil),
		genaiguard.WithMaxHold(math.MaxInt64), genaiguard.WithMaxSpans(math.MaxInt),
	}
	spans := agent("a", chat("c").uses(100, 10).during(1, 9)).uses(100, 10).during(0, 2).spans()
	check(t, "spans", attributesByID(guarded(t, recorded.Player{}, spans, append(harmless, nonsense...)...)),
		attributesByID(guarded(t, recorded.Player{}, spans)))
	check(t, "errors", strings.Count(logged()[0], "genaiguard: "), len(nonsense))
	for i, option := range nonsense {
		if _, err := genaiguard.NewAuditor(option); err == nil {
			t.Errorf("NewAuditor accepts option %d", i)
		}
	}
}

func TestPanicsLoseNoOtherSpan(t *testing.T) {
	logged := captureErrors(t)
	r := hookedRig(t, func(s sdktrace.ReadOnlySpan) {
		if s.Name() == "chat c" {
			panic("a secret prompt")
		}
	},
		genaiguard.WithViolationHandler(func(genaiguard.Violation) { panic("a secret prompt") }),
		genaiguard.WithRemoteUsage(func(sdktrace.ReadOnlySpan) bool { panic("a secret prompt") }))
	r.heldPair().End()
	must(t, r.provider.ForceFlush(background))
	check(t, "passed on", r.left(), []string{"invoke_agent a"})
	if text := fmt.Sprint(logged()); strings.Count(text, "panicked") != 4 || strings.Contains(text, "secret") {
		t.Errorf("logged %s", text)
	}
}

func TestCallbacksMayUseTheGuard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r *rig
		r = hookedRig(t, func(s sdktrace.ReadOnlySpan) {
			if s.Name() == "chat c" {
				r.run(trace.ContextWithSpanContext(background, s.SpanContext()), "export")
			}
		}, genaiguard.WithViolationHandler(func(genaiguard.Violation) {
			r.run(background, "alert")
			must(t, r.provider.ForceFlush(background))
		}))
		r.heldPair().End()
		check(t, "passed on", r.left(), []string{"export", "chat c", "invoke_agent a", "alert"})
	})
}

func TestABlockedHandlerHoldsUpNoSpan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := make(chan struct{})
		defer close(gate)
		r := newRig(t, genaiguard.WithViolationHandler(func(genaiguard.Violation) { <-gate }))
		go r.heldPair().End()
		synctest.Wait()
		r.run(background, "other")
		must(t, r.provider.ForceFlush(background))
		check(t, "passed on", r.left(), []string{"chat c", "invoke_agent a", "other"})
	})
}

func TestABlockedHandlerKeepsNoSpanInABatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := make(chan struct{})
		defer close(gate)
		exporter := tracetest.NewInMemoryExporter()
		r := rigAround(t, sdktrace.NewBatchSpanProcessor(exporter), genaiguard.WithViolationHandler(func(genaiguard.Violation) { <-gate }))
		r.run(background, "other")
		r.heldPair()
		ctx, cancel := context.WithTimeout(background, time.Second)
		defer cancel()
		if err := r.guard.ForceFlush(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("ForceFlush returned %v", err)
		}
		check(t, "exported", len(exporter.GetSpans()), 2)
	})
}

func TestACallMixedInBeforeABackdatedEndIsNotSilent(t *testing.T) {
	spans := agent("a", chat("c").uses(50, 5).during(1, 2), chat("later").uses(60, 6).during(4, 5)).uses(100, 10).during(0, 3).spans()
	spans[1], spans[2] = spans[2], spans[1]
	check(t, "ambiguous", saysInDoubt(guarded(t, recorded.Player{}, spans)), true)
}

func TestRememberedTracesCostLiveOnesNothing(t *testing.T) {
	r := newRig(t, genaiguard.WithMaxSpans(1000))
	var roots []trace.Span
	var dispatched []context.Context
	for range 450 {
		r.run(background, "chat other", asking("search", "call_1")...)
	}
	for range 200 {
		ctx, root := r.start(background, "request")
		roots, dispatched = append(roots, root), append(dispatched, r.run(ctx, "dispatch"))
		for range 15 {
			r.run(ctx, "noise")
		}
	}
	for i, root := range roots {
		r.run(dispatched[i], "chat c", usage(1, 1)...)
		r.sink.Reset()
		root.End()
		check(t, "summary", valueOf(r.sink.Ended()[0].Attributes(), accountingKey).AsString(), "exact")
	}
}

func TestFlushAndShutdownWaitForSpansOnTheirWay(t *testing.T) {
	for name, finish := range map[string]func(*genaiguard.Processor, context.Context) error{
		"ForceFlush": (*genaiguard.Processor).ForceFlush, "Shutdown": (*genaiguard.Processor).Shutdown,
	} {
		blockedRig := func(t *testing.T) (*rig, func()) {
			gate := make(chan struct{})
			return hookedRig(t, func(sdktrace.ReadOnlySpan) { <-gate }), sync.OnceFunc(func() { close(gate) })
		}
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, open := blockedRig(t)
				go r.heldPair().End()
				synctest.Wait()
				time.AfterFunc(time.Second, open)
				go func() { _ = finish(r.guard, background) }() // a second caller waits too
				synctest.Wait()
				must(t, finish(r.guard, background))
				check(t, "passed on", r.left(), []string{"chat c", "invoke_agent a"})
			})
		})
		t.Run(name+" waits for a plain span", func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, open := blockedRig(t)
				go r.run(background, "query")
				synctest.Wait()
				time.AfterFunc(time.Second, open)
				must(t, finish(r.guard, background))
				check(t, "passed on", r.left(), []string{"query"})
			})
		})
		t.Run(name+" honours its context", func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, open := blockedRig(t)
				r.heldPair()
				ctx, cancel := context.WithTimeout(background, time.Second)
				defer cancel()
				if err := finish(r.guard, ctx); !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("it returned %v", err)
				}
				open()
				synctest.Wait()
				check(t, "passed on afterwards", r.left(), []string{"invoke_agent a"})
			})
		})
	}
}

func TestANextProcessorThatFlushesDoesNotDeadlock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r *rig
		var err error
		r = hookedRig(t, func(sdktrace.ReadOnlySpan) { err = r.guard.ForceFlush(background) })
		r.run(background, "request")
		if check(t, "passed on", r.left(), []string{"request"}); err == nil {
			t.Error("the flush claims to have waited for its own caller")
		}
	})
}

type samplerFunc func(name string) sdktrace.SamplingDecision

func (f samplerFunc) ShouldSample(p sdktrace.SamplingParameters) sdktrace.SamplingResult {
	return sdktrace.SamplingResult{Decision: f(p.Name)}
}

func (samplerFunc) Description() string { return "by name" }

func TestSamplers(t *testing.T) {
	only := func(prefix string, decision sdktrace.SamplingDecision) samplerFunc {
		return func(name string) sdktrace.SamplingDecision {
			if strings.HasPrefix(name, prefix) {
				return decision
			}
			return sdktrace.RecordAndSample
		}
	}
	stripped := flagged{"invoke_agent a": "usage_double_counted"}
	for name, test := range map[string]struct {
		sampler sdktrace.Sampler
		want    flagged
	}{
		"never":              {sdktrace.NeverSample(), nil},
		"ratio":              {sdktrace.ParentBased(sdktrace.TraceIDRatioBased(0.5)), stripped},
		"record only":        {only("", sdktrace.RecordOnly), nil},
		"leaves record only": {only("chat", sdktrace.RecordOnly), nil},
		"leaves dropped":     {only("chat", sdktrace.Drop), nil},
		"middle dropped":     {only("step", sdktrace.Drop), stripped},
	} {
		t.Run(name, func(t *testing.T) {
			r := &rig{sink: tracetest.NewSpanRecorder()}
			r.provider = sdktrace.NewTracerProvider(sdktrace.WithSampler(test.sampler), sdktrace.WithSpanProcessor(genaiguard.New(r.sink)))
			var sampled int64
			for range 64 {
				ctx, root := r.start(background, "invoke_agent a", usage(1, 1)...)
				stepCtx, step := r.start(ctx, "step")
				r.run(stepCtx, "chat c", asking("search", "call_1")...)
				r.run(stepCtx, "execute_tool t", toolAttrs("search", "call_1")...)
				step.End()
				if root.End(); root.SpanContext().IsSampled() {
					sampled++
				}
			}
			must(t, r.provider.Shutdown(background))
			check(t, "total", sum(exported(r.sink)), tokens(sampled, sampled))
			check(t, "flagged", flaggedIn(exported(r.sink)), test.want)
		})
	}
}
