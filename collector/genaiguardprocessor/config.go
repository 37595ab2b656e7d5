package genaiguardprocessor

import (
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/otel/attribute"

	"github.com/genaiguard/genaiguard"
)

// Config holds the processor's settings.
type Config struct {
	// Mode is lenient or observe.
	Mode genaiguard.Mode `mapstructure:"mode"`
	// Actions overrides the mode for single rules: ignore, flag or strip.
	Actions map[genaiguard.Rule]genaiguard.Action `mapstructure:"actions"`
	// Accounting chooses which span keeps the tokens.
	Accounting genaiguard.Accounting `mapstructure:"accounting"`
	// AggregatePrefix is where stripped usage is moved to.
	AggregatePrefix string `mapstructure:"aggregate_prefix"`
	// Dialects describes emitters that the guard does not know, or reads wrongly.
	Dialects []genaiguard.Dialect `mapstructure:"dialects"`
	// MetricAttributes splits the genaiguard.usage.* counters by more attributes of
	// the call or its resource.
	MetricAttributes []attribute.Key `mapstructure:"metric_attributes"`

	// Storage names the extension that keeps held spans and facts through a restart,
	// or is "none". Nil stands for the Collector's only one, if it has any.
	Storage *component.ID `mapstructure:"storage"`

	// WaitDuration is how long a trace must be quiet before its held spans leave.
	WaitDuration time.Duration `mapstructure:"wait_duration"`
	// MaxWaitDuration is how long a span waits for a missing parent, or in a trace
	// that is never quiet. It counts as WaitDuration where it is less.
	MaxWaitDuration time.Duration `mapstructure:"max_wait_duration"`
	// MaxBufferedSpans limits the spans that wait for a verdict or for delivery.
	MaxBufferedSpans int `mapstructure:"max_buffered_spans"`
	// MaxBufferedBytes limits their size as OTLP, with their resources, scopes
	// and request metadata.
	MaxBufferedBytes int `mapstructure:"max_buffered_bytes"`

	// RememberDuration is how long an idle trace is remembered.
	RememberDuration time.Duration `mapstructure:"remember_duration"`
	// MaxRememberedSpans limits the spans of GenAI traces whose facts are kept.
	// Each trace counts as two more, and each 160 bytes as at least one.
	MaxRememberedSpans int `mapstructure:"max_remembered_spans"`
	// MaxRememberedLinks limits the spans of other traces whose parent ids are
	// kept, in case a GenAI span follows. Each trace counts as about ten more.
	MaxRememberedLinks int `mapstructure:"max_remembered_links"`

	// Prevents unkeyed literals.
	_ struct{}
}

// Validate reports every setting that the processor cannot run with.
func (c *Config) Validate() error {
	var errs []error
	if c.Mode == genaiguard.Strict {
		errs = append(errs, errors.New("mode must be lenient or observe: the processor never drops a span"))
	}
	for _, rule := range genaiguard.Rules() {
		if action, set := c.Actions[rule]; set && action == genaiguard.Reject {
			errs = append(errs, fmt.Errorf("actions::%s must be ignore, flag or strip: the processor never drops a span", rule))
		}
	}
	_, err := genaiguard.NewAuditor(c.options()...)
	return errors.Join(append(errs, err,
		positive("wait_duration", c.WaitDuration),
		positive("max_wait_duration", c.MaxWaitDuration),
		positive("max_buffered_spans", c.MaxBufferedSpans),
		positive("max_buffered_bytes", c.MaxBufferedBytes),
		positive("remember_duration", c.RememberDuration),
		positive("max_remembered_spans", c.MaxRememberedSpans),
		positive("max_remembered_links", c.MaxRememberedLinks),
	)...)
}

func positive[T int | time.Duration](setting string, value T) error {
	if value > 0 {
		return nil
	}
	return fmt.Errorf("%s must be above zero, not %v", setting, value)
}

func (c *Config) options() []genaiguard.Option {
	options := []genaiguard.Option{
		genaiguard.WithMode(c.Mode),
		genaiguard.WithAccounting(c.Accounting),
		genaiguard.WithAggregatePrefix(c.AggregatePrefix),
		genaiguard.WithMetricAttributes(c.MetricAttributes...),
	}
	for _, dialect := range c.Dialects {
		options = append(options, genaiguard.WithDialect(dialect))
	}
	for rule, action := range c.Actions {
		options = append(options, genaiguard.WithAction(rule, action))
	}
	return options
}

func (c *Config) bufferLimit() load { return load{c.MaxBufferedSpans, c.MaxBufferedBytes} }
