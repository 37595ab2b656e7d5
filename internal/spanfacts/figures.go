package spanfacts

import (
	"math"
	"strconv"
	"strings"
	"unicode"

	"go.opentelemetry.io/otel/attribute"
)

// MaxCount is the largest valid count. It is far above any bill, and low enough
// that millions of such counts add up without overflow.
const MaxCount = 1_000_000_000_000

// Tokens is the counts that spans are matched on. Bare holds totals that came
// with neither an input nor an output count.
type Tokens struct{ In, Out, Bare int64 }

// IsZero reports whether t holds nothing.
func (t Tokens) IsZero() bool { return t.In|t.Out|t.Bare == 0 }

// Sum returns all of t as one number.
func (t Tokens) Sum() int64 { return t.In + t.Out + t.Bare }

// Plus returns t and u together.
func (t Tokens) Plus(u Tokens) Tokens { return Tokens{t.In + u.In, t.Out + u.Out, t.Bare + u.Bare} }

// Less returns what t has beyond u, each count floored at zero.
func (t Tokens) Less(u Tokens) Tokens {
	return Tokens{max(t.In-u.In, 0), max(t.Out-u.Out, 0), max(t.Bare-u.Bare, 0)}
}

// Details is the figures that describe tokens without adding to them.
type Details struct {
	CacheRead, CacheWrite, Reasoning int64
	Cost                             float64
}

// Cache returns the cached tokens, read and written.
func (d Details) Cache() int64 { return d.CacheRead + d.CacheWrite }

// Plus returns d and e together.
func (d Details) Plus(e Details) Details {
	return Details{d.CacheRead + e.CacheRead, d.CacheWrite + e.CacheWrite, d.Reasoning + e.Reasoning, d.Cost + e.Cost}
}

// Less returns what d has beyond e, each figure floored at zero.
func (d Details) Less(e Details) Details {
	const rounding = 1e-9 // 0.1 + 0.2 must leave nothing of 0.3
	cost := d.Cost - e.Cost
	if cost <= d.Cost*rounding {
		cost = 0
	}
	return Details{max(d.CacheRead-e.CacheRead, 0), max(d.CacheWrite-e.CacheWrite, 0), max(d.Reasoning-e.Reasoning, 0), cost}
}

// Figures is all that a span can report of what was spent.
type Figures struct {
	Tokens
	Details
}

// IsZero reports whether f holds nothing.
func (f *Figures) IsZero() bool {
	return f.In|f.Out|f.Bare|f.CacheRead|f.CacheWrite|f.Reasoning == 0 && f.Cost == 0
}

// Plus returns f and g together.
func (f Figures) Plus(g Figures) Figures {
	return Figures{f.Tokens.Plus(g.Tokens), f.Details.Plus(g.Details)}
}

// Less returns what f has beyond g, each figure by itself.
func (f Figures) Less(g Figures) Figures {
	return Figures{f.Tokens.Less(g.Tokens), f.Details.Less(g.Details)}
}

// Exceeds reports whether f has anything beyond g.
func (f Figures) Exceeds(g Figures) bool {
	beyond := f.Less(g)
	return !beyond.IsZero()
}

// Min returns the part of f that g covers.
func (f Figures) Min(g Figures) Figures {
	return Figures{
		Tokens{min(f.In, g.In), min(f.Out, g.Out), min(f.Bare, g.Bare)},
		Details{min(f.CacheRead, g.CacheRead), min(f.CacheWrite, g.CacheWrite), min(f.Reasoning, g.Reasoning), min(f.Cost, g.Cost)},
	}
}

// Max returns the larger of each figure.
func (f Figures) Max(g Figures) Figures {
	return Figures{
		Tokens{max(f.In, g.In), max(f.Out, g.Out), max(f.Bare, g.Bare)},
		Details{max(f.CacheRead, g.CacheRead), max(f.CacheWrite, g.CacheWrite), max(f.Reasoning, g.Reasoning), max(f.Cost, g.Cost)},
	}
}

// ParseCount reads an int, a whole double or a numeric string as a count.
func ParseCount(v *attribute.Value) (n int64, valid bool) {
	if v.Type() == attribute.INT64 {
		return v.AsInt64(), uint64(v.AsInt64()) <= MaxCount
	}
	f, valid := parseNumber(v)
	return int64(f), valid && f == math.Trunc(f)
}

// parseCost also takes text that ends in a currency, as in 0.0012USD.
func parseCost(v *attribute.Value) float64 {
	if v.Type() == attribute.STRING {
		digits := attribute.StringValue(strings.TrimRightFunc(v.AsString(), unicode.IsLetter))
		v = &digits
	}
	if cost, valid := parseNumber(v); valid {
		return cost
	}
	return 0
}

func parseNumber(v *attribute.Value) (f float64, valid bool) {
	switch v.Type() {
	case attribute.INT64:
		f = float64(v.AsInt64())
	case attribute.FLOAT64:
		f = v.AsFloat64()
	case attribute.STRING:
		var err error
		if f, err = strconv.ParseFloat(strings.TrimSpace(v.AsString()), 64); err != nil {
			return 0, false
		}
	default:
		return 0, false
	}
	return f, f >= 0 && f <= MaxCount
}
