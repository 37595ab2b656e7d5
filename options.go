package genaiguard

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/genaiguard/genaiguard/internal/spanfacts"
)

const (
	defaultPrefix   = "app.aggregate.usage."
	defaultMaxHold  = 30 * time.Second
	defaultMaxSpans = 100_000
)

// Option configures a [Processor], an [Auditor] or a call of [Audit]. One that
// makes no sense leaves the default in place, and its error goes to [otel.Handle].
type Option func(*config) error

type config struct {
	mode          Mode
	overrides     map[Rule]Action
	accounting    Accounting
	handler       func(Violation)
	prefix        string
	remoteUsage   func(sdktrace.ReadOnlySpan) bool
	maxHold       time.Duration
	maxSpans      int
	meterProvider metric.MeterProvider
	metricKeys    []attribute.Key
	dialects      []spanfacts.Dialect

	// Derived once all options are in.
	rulesBy [actionCount]ruleSet
	table   *spanfacts.Table
	keys    movedKeys
	// onlyChecks says that no processor follows.
	onlyChecks bool
}

// newConfig returns a usable config even with an error.
func newConfig(opts []Option) (*config, error) {
	c := &config{
		overrides:     map[Rule]Action{},
		prefix:        defaultPrefix,
		maxHold:       defaultMaxHold,
		maxSpans:      defaultMaxSpans,
		meterProvider: otel.GetMeterProvider(),
	}
	var errs []error
	for _, opt := range opts {
		if opt == nil {
			continue
		}
		if err := opt(c); err != nil {
			errs = append(errs, fmt.Errorf("genaiguard: %w", err))
		}
	}
	for rule := range ruleCount {
		c.rulesBy[c.action(rule)].add(rule)
	}
	c.table, c.keys = spanfacts.NewTable(c.dialects), newMovedKeys(c.prefix)
	return c, errors.Join(errs...)
}

// usableConfig is for entry points that return no error.
func usableConfig(opts []Option) *config {
	c, err := newConfig(opts)
	if err != nil {
		otel.Handle(err)
	}
	return c
}

// repairNothing makes the actions say what a guard without a next processor does.
func (c *config) repairNothing() {
	for rule := range c.rulesBy[Strip].all {
		c.overrides[rule] = Flag
		c.rulesBy[Flag].add(rule)
	}
	c.rulesBy[Strip], c.onlyChecks = 0, true
}

func (c *config) action(rule Rule) Action {
	if action, ok := c.overrides[rule]; ok {
		return action
	}
	return c.mode.action(rule)
}

// WithMode sets the default action of every rule. The default is [Lenient].
//
// No environment variable does this: one that leaked from a test into
// production would drop spans.
func WithMode(mode Mode) Option {
	return func(c *config) error {
		if mode > Observe {
			return fmt.Errorf("mode %v does not exist", mode)
		}
		c.mode = mode
		return nil
	}
}

// WithAction sets one rule's action. It wins over [WithMode], in either order.
func WithAction(rule Rule, action Action) Option {
	return func(c *config) error {
		if rule >= ruleCount || action >= actionCount {
			return fmt.Errorf("rule %v or action %v does not exist", rule, action)
		}
		c.overrides[rule] = action
		return nil
	}
}

// WithAccounting chooses which span keeps the tokens. The default is [ByEvidence].
func WithAccounting(accounting Accounting) Option {
	return func(c *config) error {
		if accounting > RootOnly {
			return fmt.Errorf("accounting %v does not exist", accounting)
		}
		c.accounting = accounting
		return nil
	}
}

// WithViolationHandler sets a function that gets every violation whose action
// is not [Ignore]. It is called outside every lock, after the span was passed
// on, and from any goroutine.
//
// Without one, each rejection goes to [otel.Handle], as does the first
// violation of each other rule.
func WithViolationHandler(handler func(Violation)) Option {
	return func(c *config) error {
		c.handler = handler
		return nil
	}
}

// WithAggregatePrefix sets where stripped usage is moved. The default is
// "app.aggregate.usage."; Pydantic AI uses "gen_ai.aggregated_usage.". A missing
// final dot is added. A prefix that backends read as usage is refused.
func WithAggregatePrefix(prefix string) Option {
	return func(c *config) error {
		dotted := strings.TrimSuffix(prefix, ".") + "."
		switch {
		case strings.TrimSpace(prefix) == "":
			return errors.New("the aggregate prefix is empty")
		case spanfacts.NewTable(nil).MeaningOf(dotted+"input_tokens", spanfacts.Scope{}).IsUsage():
			return fmt.Errorf("usage moved under the aggregate prefix %q would still be counted", prefix)
		}
		c.prefix = dotted
		return nil
	}
}

// WithRemoteUsage marks spans that echo usage which another process exports,
// such as a client span that copies a remote agent's total. They are stripped
// although nothing is beneath them. The function is asked about ended spans that
// carry usage, outside every lock. [Audit] asks it about spans from [SpanOf]; on
// others, set [Span.RemoteUsage].
func WithRemoteUsage(isEcho func(sdktrace.ReadOnlySpan) bool) Option {
	return func(c *config) error {
		c.remoteUsage = isEcho
		return nil
	}
}

// WithMaxHold limits how long an ended span waits for a live one that its
// verdict depends on, and how long a finished trace with unanswered tool
// requests is remembered. The default is 30 seconds. Zero means never wait.
func WithMaxHold(limit time.Duration) Option {
	return func(c *config) error {
		if limit < 0 {
			return fmt.Errorf("the longest hold, %v, is negative", limit)
		}
		const year = 365 * 24 * time.Hour // keeps deadlines from overflowing
		c.maxHold = min(limit, year)
		return nil
	}
}

// WithMaxSpans limits how many live spans are tracked. Past it the longest idle
// traces are forgotten, and their usage leaves flagged as ambiguous. As many
// ended spans again are remembered as possible parents; they never push out a
// live one. The default is 100,000.
func WithMaxSpans(limit int) Option {
	return func(c *config) error {
		if limit <= 0 {
			return fmt.Errorf("the span limit, %d, is not positive", limit)
		}
		c.maxSpans = limit
		return nil
	}
}

// WithMeterProvider sets where the guard's metrics go. The default is the
// global provider.
func WithMeterProvider(provider metric.MeterProvider) Option {
	return func(c *config) error {
		if provider != nil {
			c.meterProvider = provider
		}
		return nil
	}
}

// WithMetricAttributes splits the genaiguard.usage.* counters by more than model
// and provider, such as by tenant. Each value comes from the span that keeps the
// tokens, or else from its resource. Every distinct value is a time series.
func WithMetricAttributes(keys ...attribute.Key) Option {
	return func(c *config) error {
		if slices.Contains(keys, "") {
			return errors.New("a metric attribute has an empty key")
		}
		c.metricKeys = append(c.metricKeys, keys...)
		return nil
	}
}

// WithDialect makes the guard read an emitter that it does not know, or corrects
// its reading of one that it does. It may be given many times: dialects are tried
// in that order, and before the built-in ones.
func WithDialect(dialect Dialect) Option {
	return func(c *config) error {
		d := spanfacts.Dialect(dialect)
		if err := d.Validate(); err != nil {
			return err
		}
		c.dialects = append(c.dialects, d)
		return nil
	}
}
