// Package genaiguardtest fails a test whose spans count a token twice or carry a
// made-up tool-call id.
//
//	func TestAgent(t *testing.T) {
//		g := genaiguardtest.New(t)
//		runAgent(g.TracerProvider())
//	}
//
// When the test ends, each violation fails it, with the span tree and the cure.
// A test that proved little, as when it made no GenAI span, gets a note in its log.
package genaiguardtest

import (
	"context"
	"slices"
	"sync"
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/genaiguard/genaiguard"
)

// Option configures a [Guard].
type Option func(*settings)

type settings struct {
	global bool
	guard  []genaiguard.Option
}

// WithGlobal also makes the guard's provider the global one until the test ends.
// Most frameworks trace through that one.
//
// There is only one global provider, so parallel tests with this option take
// turns. Call t.Parallel before New, and do not use it in both a test and its subtest.
func WithGlobal() Option { return func(s *settings) { s.global = true } }

// WithOptions changes the rules, which are those of [genaiguard.Strict] by
// default. Only a violation whose action is Reject fails the test.
// [Guard.Violations] takes the place of a violation handler.
func WithOptions(opts ...genaiguard.Option) Option {
	return func(s *settings) { s.guard = append(s.guard, opts...) }
}

// Guard checks the spans of one test. It is safe for concurrent use.
type Guard struct {
	t        testing.TB
	options  []genaiguard.Option
	provider *sdktrace.TracerProvider
	recorder *tracetest.SpanRecorder

	mu       sync.Mutex
	expected []genaiguard.Rule
	billed   *genaiguard.Usage
}

// New returns a strict guard that reports to t when the test ends.
func New(t testing.TB, opts ...Option) *Guard {
	t.Helper()
	s := settings{guard: []genaiguard.Option{genaiguard.WithMode(genaiguard.Strict)}}
	for _, opt := range opts {
		opt(&s)
	}
	if _, err := genaiguard.NewAuditor(s.guard...); err != nil {
		t.Fatal(err)
	}

	g := &Guard{t: t, recorder: tracetest.NewSpanRecorder(), options: slices.Clip(append(s.guard, genaiguard.WithViolationHandler(nil)))}
	g.provider = sdktrace.NewTracerProvider(
		sdktrace.WithSampler(sdktrace.AlwaysSample()), // whatever OTEL_TRACES_SAMPLER says
		// Beside the guard, so that it also has the spans that the guard rejects.
		sdktrace.WithSpanProcessor(g.recorder),
		sdktrace.WithSpanProcessor(genaiguard.New(nil, append(g.options, genaiguard.WithViolationHandler(func(genaiguard.Violation) {}))...)),
	)
	restore := func() {}
	if s.global {
		restore = installGlobally(t, g.provider)
	}
	t.Cleanup(func() {
		t.Helper()
		restore()
		g.finish()
	})
	return g
}

// TracerProvider returns the provider for the code under test.
func (g *Guard) TracerProvider() *sdktrace.TracerProvider { return g.provider }

// Spans returns the spans that have ended, as the code under test wrote them.
func (g *Guard) Spans() []sdktrace.ReadOnlySpan { return g.recorder.Ended() }

// Violations returns the violations among the spans that have ended.
func (g *Guard) Violations() []genaiguard.Violation { return g.audit().Violations }

// Usage returns the tokens on the spans that have ended, each counted once.
func (g *Guard) Usage() genaiguard.Usage { return g.audit().Counted }

// ExpectBilled fails the test unless, when it ends, Usage is exactly billed. Give
// it the tally of the test's fake model: that catches tokens which are on no span.
func (g *Guard) ExpectBilled(billed genaiguard.Usage) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.billed = &billed
}

// ExpectViolation fails the test unless some span breaks the rule. Breaking it no
// longer fails the test.
func (g *Guard) ExpectViolation(rule genaiguard.Rule) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.expected = append(g.expected, rule)
}

// audit judges whole traces, so that a verdict depends neither on the order in
// which spans ended nor on a flush. A live span is there for its place in the tree.
func (g *Guard) audit() genaiguard.Report {
	var spans []genaiguard.Span
	for _, started := range g.recorder.Started() {
		live := started.IsRecording()
		span := genaiguard.SpanOf(started)
		span.Unsampled = span.Unsampled || live
		spans = append(spans, span)
	}
	return genaiguard.Audit(spans, g.options...)
}

func (g *Guard) finish() {
	g.t.Helper()
	// t.Context is cancelled by now, and with it Shutdown would skip the guard. Its
	// error only repeats violations that the audit finds.
	_ = g.provider.Shutdown(context.Background())

	report := g.audit()
	for _, note := range caveats(report, g.recorder) {
		g.t.Log("genaiguard: " + note)
	}
	g.mu.Lock()
	failures := failuresOf(report, g.expected, g.billed)
	g.mu.Unlock()
	for _, failure := range failures {
		g.t.Error("genaiguard: " + failure)
	}
}
