// Package spanfacts reads what a span says about itself, by a table of dialects.
// It judges nothing.
package spanfacts

import (
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard/internal/packed"
)

// Facts is the little that the rules need from one span. It holds no content.
type Facts struct {
	// Written is the figures as the span has them. Total is the total that it has
	// beside its input and output.
	Written Figures
	Total   int64
	// ID is a tool span's call id, or else the response id.
	ID string
	// Subject is the name of the tool or the agent.
	Subject string
	// Model is the request model, or else the response model.
	Model, ResponseModel, Provider string
	// CostKey is the attribute that holds the cost, unless that is inside JSON.
	CostKey  string
	Requests Requests
	// Invalid and Earlier are nil on nearly every span.
	Invalid *Invalid
	Earlier *Earlier

	Role Role
	// Unconfirmed says that the role Model is no promise of usage, as where only a
	// model's name suggests it.
	Unconfirmed bool
	// NonStandard says that a sum of the standard keys would miss a figure.
	NonStandard bool
	// CacheApart and ReasoningApart say that the emitter is known to leave those
	// out of input and of output.
	CacheApart, ReasoningApart bool
	// LastStepOnly says that the span may cover several calls and report the last.
	LastStepOnly bool
	// MayBeRunningTotal says that its counts may include the earlier calls of a tool loop.
	MayBeRunningTotal bool
	// LacksACount says that it has an output and no input, or an input whose output
	// may be lost to a limit. Otherwise an output that is left out is taken for zero.
	LacksACount bool
	// FiguresInContent says that some are inside a reply, which cannot be moved, and
	// CountsInContent that the input is.
	FiguresInContent, CountsInContent bool
	IsAggregate                       bool
	LocalToolID                       bool // the application says that it made the id up
	Failed                            bool
}

// Invalid names a span's first invalid count, and describes it without quoting text.
type Invalid struct{ Key, Value string }

// Earlier is what an earlier guard wrote on a span.
type Earlier struct {
	Violations             []string
	Unattributed, Credited Tokens
	// Moved is the figures that it moved aside, if it used the same prefix.
	Moved       Figures
	DuplicateOf trace.SpanID
	Accounting  string
	// Own says that what the span has left is its own.
	Own, MadeWhole, HasTotal bool
}

// Code writes f to c, or reads it.
func (f *Facts) Code(c *packed.Codec) {
	hasInvalid, hasEarlier, r := f.Invalid != nil, f.Earlier != nil, &f.Requests
	c.Bools(&hasInvalid, &hasEarlier, &r.recorded, &r.incomplete, &r.wantsTools, &f.NonStandard, &f.Failed,
		&f.Unconfirmed, &f.CacheApart, &f.ReasoningApart, &f.LastStepOnly, &f.LacksACount, &f.IsAggregate, &f.LocalToolID,
		&f.FiguresInContent, &f.CountsInContent, &f.MayBeRunningTotal)
	packed.Enum(c, &f.Role, Unbilled+1)
	f.Written.Code(c)
	c.Ints(&f.Total)
	c.Strings(&f.ID, &f.Subject, &f.Model, &f.ResponseModel, &f.Provider, &f.CostKey)
	for i := range packed.Len(c, &r.Calls) {
		c.Strings(&r.Calls[i].ID, &r.Calls[i].Name)
	}
	if hasInvalid {
		invalid := packed.Made(&f.Invalid)
		c.Strings(&invalid.Key, &invalid.Value)
	}
	if hasEarlier {
		e := packed.Made(&f.Earlier)
		c.Bools(&e.Own, &e.MadeWhole, &e.HasTotal)
		c.List(&e.Violations)
		e.Unattributed.Code(c)
		e.Credited.Code(c)
		e.Moved.Code(c)
		c.Bytes(e.DuplicateOf[:])
		c.Strings(&e.Accounting)
	}
}

// Code writes t to c, or reads it.
func (t *Tokens) Code(c *packed.Codec) { c.Ints(&t.In, &t.Out, &t.Bare) }

// Code writes f to c, or reads it.
func (f *Figures) Code(c *packed.Codec) {
	c.Ints(&f.In, &f.Out, &f.Bare, &f.CacheRead, &f.CacheWrite, &f.Reasoning)
	c.Float(&f.Cost)
}
