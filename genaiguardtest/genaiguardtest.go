// Package genaiguardtest fails a test whose spans count a token twice or carry a
// made-up tool-call id.
//
//	func TestAgent(t *testing.T) {
//		g := genaiguardtest.New(t)
//		runAgent(g.TracerProvider())
//	}
//
// When the test ends, each violation fails it, with the span tree and the cure.
// So does a test that checked nothing, as when it made no GenAI span.
package genaiguardtest

import (
	"context"
	"sync"
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/unread"
)

// Option configures a [Guard].
type Option func(*settings)

type settings struct {
	global, allowsNoGenAI bool
	guard                 []genaiguard.Option
}

// WithGlobal also makes the guard's provider the global one until the test ends.
// Most frameworks trace through that one.
//
// There is only one global provider, so parallel tests with this option take
// turns. Call t.Parallel before New, and do not use it in both a test and its subtest.
func WithGlobal() Option { return func(s *settings) { s.global = true } }

// AllowNoGenAI lets a test pass that makes no GenAI span. Without it such a test
// fails, since the code under test most likely traces through another provider.
func AllowNoGenAI() Option { return func(s *settings) { s.allowsNoGenAI = true } }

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
	auditor  *genaiguard.Auditor
	provider *sdktrace.TracerProvider
	recorder *tracetest.SpanRecorder

	mu       sync.Mutex
	expected expectations
}

// New returns a strict guard that reports to t when the test ends.
func New(t testing.TB, opts ...Option) *Guard {
	t.Helper()
	s := settings{guard: []genaiguard.Option{genaiguard.WithMode(genaiguard.Strict)}}
	for _, opt := range opts {
		opt(&s)
	}
	s.guard = append(s.guard, genaiguard.WithViolationHandler(nil))
	auditor, err := genaiguard.NewAuditor(s.guard...)
	if err != nil {
		t.Fatal(err)
	}

	g := &Guard{t: t, options: s.guard, auditor: auditor, recorder: tracetest.NewSpanRecorder()}
	g.expected.allowsNoGenAI = s.allowsNoGenAI
	g.provider = sdktrace.NewTracerProvider(
		sdktrace.WithSampler(sdktrace.AlwaysSample()), // whatever OTEL_TRACES_SAMPLER says
		sdktrace.WithSpanProcessor(g.recorder),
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
// Cached and reasoning tokens are compared only where billed has them.
func (g *Guard) ExpectBilled(billed genaiguard.Usage) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.expected.billed = &billed
}

// ExpectViolation fails the test unless some span breaks the rule. Breaking it no
// longer fails the test.
func (g *Guard) ExpectViolation(rule genaiguard.Rule) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.expected.rules = append(g.expected.rules, rule)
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

func (g *Guard) unreadCounts() unread.Findings {
	search := unread.NewSearch(g.auditor)
	for _, span := range g.Spans() {
		search.Add(genaiguard.SpanOf(span))
	}
	return search.Findings()
}

func (g *Guard) finish() {
	g.t.Helper()
	// Spans that end from now on are not recorded. Only a processor that the test
	// has added can fail here.
	_ = g.provider.Shutdown(context.Background())

	result := outcome{Report: g.audit(), unread: g.unreadCounts(), started: g.recorder.Started()}
	g.mu.Lock()
	expected := g.expected
	g.mu.Unlock()
	// A test that was skipped, or has failed already, may not have got as far as a span.
	expected.allowsNoGenAI = expected.allowsNoGenAI || g.t.Skipped() || g.t.Failed()
	for _, note := range result.caveats() {
		g.t.Log("genaiguard: " + note)
	}
	for _, failure := range result.failures(expected) {
		g.t.Error("genaiguard: " + failure)
	}
}
