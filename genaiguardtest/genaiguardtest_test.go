package genaiguardtest_test

import (
	"context"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/genaiguardtest"
)

// spy is a test whose outcome can be read.
type spy struct {
	testing.TB
	cleanups []func()
	output   []string
	skipped  bool
}

var traceOrSpanID = regexp.MustCompile(`[0-9a-f]{16,32}`)

func (s *spy) write(kind string, args ...any) {
	s.output = append(s.output, kind+traceOrSpanID.ReplaceAllString(fmt.Sprint(args...), "ID"))
}

func (s *spy) Cleanup(f func())  { s.cleanups = append(s.cleanups, f) }
func (s *spy) Log(args ...any)   { s.write("log ", args...) }
func (s *spy) Error(args ...any) { s.write("error ", args...) }

func (s *spy) Skipped() bool { return s.skipped }
func (s *spy) Failed() bool  { return false }

func (s *spy) SkipNow() {
	s.skipped = true
	runtime.Goexit()
}

func (s *spy) Fatal(args ...any) {
	s.write("fatal ", args...)
	runtime.Goexit()
}

func (s *spy) Fatalf(format string, args ...any) { s.Fatal(fmt.Sprintf(format, args...)) }

func outcome(t *testing.T, test func(testing.TB)) []string {
	s := &spy{TB: t}
	var wg sync.WaitGroup
	wg.Go(func() { test(s) })
	wg.Wait()
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
	return s.output
}

var oneCall = genaiguard.Usage{InputTokens: 100, OutputTokens: 10}

func start(ctx context.Context, tracer trace.Tracer, operation string, withUsage bool) (context.Context, trace.Span) {
	ctx, span := tracer.Start(ctx, operation+" x", trace.WithAttributes(attribute.String("gen_ai.operation.name", operation)))
	if withUsage {
		span.SetAttributes(attribute.Int("gen_ai.usage.input_tokens", 100), attribute.Int("gen_ai.usage.output_tokens", 10))
	}
	return ctx, span
}

func runAgent(tracer trace.Tracer, repeatsUsage bool) {
	ctx, agent := start(context.Background(), tracer, "invoke_agent", repeatsUsage)
	defer agent.End()
	_, call := start(ctx, tracer, "chat", true)
	call.End()
}

func runUnknownEmitter(tracer trace.Tracer) {
	_, span := tracer.Start(context.Background(), "ask", trace.WithAttributes(attribute.Int("acme.tokens.in", 100), attribute.Int("acme.tokens.out", 10)))
	span.End()
}

const unknownEmitterAdvice = `these keys look like token counts and are not read:

  test: acme.tokens.in, acme.tokens.out

To read them, check this guess and give it to WithOptions, and to your guard:

genaiguard.WithDialect(genaiguard.Dialect{
	Scope: "test",
	Input: []string{"acme.tokens.in"},
	Output: []string{"acme.tokens.out"},
}),
`

func noGenAI(spans int) string {
	return fmt.Sprintf("error genaiguard: no GenAI span was seen among %d, so nothing was checked. "+
		"Give TracerProvider() to the code under test, or use WithGlobal. If none is expected, use AllowNoGenAI.", spans)
}

func TestOutcomes(t *testing.T) {
	ctx := context.Background()
	for _, test := range []struct {
		name string
		opts []genaiguard.Option
		run  func(*genaiguardtest.Guard, trace.Tracer)
		want []string
	}{{
		name: "a clean run says nothing",
		run: func(g *genaiguardtest.Guard, tracer trace.Tracer) {
			runAgent(tracer, false)
			g.ExpectBilled(oneCall)
		},
	}, {
		name: "a violation fails with the whole diagnosis",
		run:  func(_ *genaiguardtest.Guard, tracer trace.Tracer) { runAgent(tracer, true) },
		want: []string{`error genaiguard: 1 violation in trace ID

✗ invoke_agent x  100 in / 10 out, counted as 0 in / 0 out  ← usage_double_counted
    chat x        100 in / 10 out

plain sum 200 in / 20 out, counted 100 in / 10 out

usage_double_counted: "invoke_agent x" reports 100 input and 10 output tokens that are already reported beneath it, as on span "chat x" (ID).
cure: Record usage only on the span of the model call, or put this span's copy under app.aggregate.usage.*.
`},
	}, {
		name: "an expected violation passes",
		run: func(g *genaiguardtest.Guard, tracer trace.Tracer) {
			g.ExpectViolation(genaiguard.UsageDoubleCounted)
			runAgent(tracer, true)
		},
	}, {
		name: "and its absence fails",
		run: func(g *genaiguardtest.Guard, tracer trace.Tracer) {
			g.ExpectViolation(genaiguard.UsageDoubleCounted)
			runAgent(tracer, false)
		},
		want: []string{"error genaiguard: expected a violation of usage_double_counted, and there was none"},
	}, {
		name: "missing usage is found even if the root ends first",
		run: func(g *genaiguardtest.Guard, tracer trace.Tracer) {
			g.ExpectViolation(genaiguard.UsageMissing)
			ctx, root := start(ctx, tracer, "invoke_agent", false)
			_, call := start(ctx, tracer, "chat", false)
			root.End()
			call.End()
		},
	}, {
		name: "a flush raises no doubt",
		run: func(g *genaiguardtest.Guard, tracer trace.Tracer) {
			g.ExpectViolation(genaiguard.UsageDoubleCounted)
			ctx, root := start(ctx, tracer, "invoke_agent", true)
			_, call := start(ctx, tracer, "chat", true)
			root.End()
			if err := g.TracerProvider().ForceFlush(ctx); err != nil {
				t.Error(err)
			}
			call.End()
		},
	}, {
		name: "a rule that is only flagged passes",
		opts: []genaiguard.Option{genaiguard.WithAction(genaiguard.UsageDoubleCounted, genaiguard.Flag)},
		run:  func(_ *genaiguardtest.Guard, tracer trace.Tracer) { runAgent(tracer, true) },
	}, {
		name: "remote usage is left out of the total",
		opts: []genaiguard.Option{genaiguard.WithRemoteUsage(func(sdktrace.ReadOnlySpan) bool { return true })},
		run: func(g *genaiguardtest.Guard, tracer trace.Tracer) {
			g.ExpectViolation(genaiguard.UsageDoubleCounted)
			g.ExpectBilled(genaiguard.Usage{})
			runAgent(tracer, false)
		},
	}, {
		name: "a total that is not the bill fails",
		run: func(g *genaiguardtest.Guard, tracer trace.Tracer) {
			runAgent(tracer, false)
			g.ExpectBilled(genaiguard.Usage{InputTokens: 101, OutputTokens: 10})
		},
		want: []string{`error genaiguard: the traces count 100 input and 10 output tokens, but 101 input and 10 output tokens were billed (tolerance 0%)

trace ID counts 100 in / 10 out
  invoke_agent x
    chat x  100 in / 10 out
`},
	}, {
		name: "and marks the calls without usage",
		run: func(g *genaiguardtest.Guard, tracer trace.Tracer) {
			g.ExpectViolation(genaiguard.UsageMissing)
			g.ExpectBilled(genaiguard.Usage{InputTokens: 200, OutputTokens: 20})
			ctx, agent := start(ctx, tracer, "invoke_agent", false)
			_, first := start(ctx, tracer, "chat", true)
			first.End()
			_, second := start(ctx, tracer, "text_completion", false)
			second.End()
			agent.End()
		},
		want: []string{`error genaiguard: the traces count 100 input and 10 output tokens, but 200 input and 20 output tokens were billed (tolerance 0%)
the total is unknown: it is at least 100 input and 10 output tokens, and some model call's tokens are on no span

trace ID counts 100 in / 10 out
  invoke_agent x
    chat x             100 in / 10 out
✗   text_completion x  no usage
`},
	}, {
		name: "a roll-up can be accepted while the bill is checked",
		opts: []genaiguard.Option{genaiguard.WithAction(genaiguard.UsageDoubleCounted, genaiguard.Strip)},
		run: func(g *genaiguardtest.Guard, tracer trace.Tracer) {
			g.ExpectBilled(oneCall)
			runAgent(tracer, true)
		},
	}, {
		name: "counts that are not read fail where there are no others",
		run:  func(_ *genaiguardtest.Guard, tracer trace.Tracer) { runUnknownEmitter(tracer) },
		want: []string{"error genaiguard: nothing was counted, yet " + unknownEmitterAdvice},
	}, {
		name: "and are noted where there are",
		run: func(_ *genaiguardtest.Guard, tracer trace.Tracer) {
			runUnknownEmitter(tracer)
			runAgent(tracer, false)
		},
		want: []string{"log genaiguard: the total may be too low, as " + unknownEmitterAdvice},
	}, {
		name: "the dialect in that advice reads them",
		opts: []genaiguard.Option{
			genaiguard.WithDialect(genaiguard.Dialect{
				Scope:  "test",
				Input:  []string{"acme.tokens.in"},
				Output: []string{"acme.tokens.out"},
			}),
		},
		run: func(g *genaiguardtest.Guard, tracer trace.Tracer) {
			g.ExpectBilled(oneCall)
			runUnknownEmitter(tracer)
		},
	}, {
		name: "a provider that was never used fails",
		run:  func(*genaiguardtest.Guard, trace.Tracer) {},
		want: []string{noGenAI(0)},
	}, {
		name: "a test that proves little is told so",
		run:  func(_ *genaiguardtest.Guard, tracer trace.Tracer) { start(ctx, tracer, "chat", true) },
		want: []string{
			"log genaiguard: 1 span never ended, and went unchecked: chat x.",
			noGenAI(1),
		},
	}, {
		name: "as is one with ids that cannot be verified",
		run: func(_ *genaiguardtest.Guard, tracer trace.Tracer) {
			ctx, agent := start(ctx, tracer, "invoke_agent", true)
			_, tool := start(ctx, tracer, "execute_tool", false)
			tool.SetAttributes(attribute.String("gen_ai.tool.call.id", "call_1"))
			tool.End()
			agent.End()
		},
		want: []string{"log genaiguard: 1 tool-call id could not be verified. Call genaiguard.RecordToolCalls on the model span, or turn on content capture."},
	}, {
		name: "a nonsense option stops the test",
		opts: []genaiguard.Option{genaiguard.WithAggregatePrefix("")},
		want: []string{"fatal genaiguard: the aggregate prefix is empty"},
	}} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			got := outcome(t, func(t testing.TB) {
				g := genaiguardtest.New(t, genaiguardtest.WithOptions(test.opts...))
				test.run(g, g.TracerProvider().Tracer("test"))
			})
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestNoGenAISpanMayBeAllowed(t *testing.T) {
	if got := outcome(t, func(t testing.TB) { genaiguardtest.New(t, genaiguardtest.AllowNoGenAI()) }); got != nil {
		t.Errorf("got %q", got)
	}
}

func TestASkippedTestNeedsNoSpan(t *testing.T) {
	if got := outcome(t, func(t testing.TB) { genaiguardtest.New(t); t.SkipNow() }); got != nil {
		t.Errorf("got %q", got)
	}
}

// A framework's tracer, made before any test runs.
var earlyTracer = otel.Tracer("framework")

func TestWithGlobal(t *testing.T) {
	before := otel.GetTracerProvider()
	t.Cleanup(func() {
		if otel.GetTracerProvider() != before {
			t.Error("the global provider was not restored")
		}
	})
	for i := range 8 {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			g := genaiguardtest.New(t, genaiguardtest.WithGlobal())
			g.ExpectViolation(genaiguard.UsageDoubleCounted)
			runAgent(earlyTracer, true)
			runAgent(otel.Tracer("app"), false)
			got := []int64{int64(len(g.Spans())), int64(len(g.Violations())), g.Usage().InputTokens}
			if diff := cmp.Diff([]int64{4, 1, 200}, got); diff != "" {
				t.Errorf("spans, violations and input tokens (-want +got):\n%s", diff)
			}
		})
	}
}

func TestWithGlobalTwiceFailsRatherThanHangs(t *testing.T) {
	got := outcome(t, func(t testing.TB) {
		genaiguardtest.New(t, genaiguardtest.WithGlobal())
		runAgent(earlyTracer, false)
		genaiguardtest.New(t, genaiguardtest.WithGlobal())
	})
	want := []string{"fatal genaiguard: " + t.Name() + " already has the global provider: use WithGlobal once, in a test or in its subtests"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func BenchmarkTest(b *testing.B) {
	for _, runs := range []int{1, 10_000} {
		b.Run(fmt.Sprint(2*runs, "spans"), func(b *testing.B) {
			for b.Loop() {
				s := &spy{TB: b}
				tracer := genaiguardtest.New(s).TracerProvider().Tracer("bench")
				for range runs {
					runAgent(tracer, true)
				}
				s.cleanups[0]()
			}
		})
	}
}
