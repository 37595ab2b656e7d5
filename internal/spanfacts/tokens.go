package spanfacts

import (
	"math"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"
)

// MaxCount is the largest valid count. It is far above any bill, and low enough
// that millions of such counts add up without overflow.
const MaxCount = 1_000_000_000_000

// Tokens is an amount of usage. Bare holds totals that came with neither an
// input nor an output count.
type Tokens struct{ In, Out, Bare int64 }

// IsZero reports whether t holds nothing.
func (t Tokens) IsZero() bool { return t.In|t.Out|t.Bare == 0 }

// Sum returns all of t as one number.
func (t Tokens) Sum() int64 { return t.In + t.Out + t.Bare }

// Plus returns t and u together.
func (t Tokens) Plus(u Tokens) Tokens { return Tokens{t.In + u.In, t.Out + u.Out, t.Bare + u.Bare} }

// Negated returns what cancels t in a sum.
func (t Tokens) Negated() Tokens { return Tokens{-t.In, -t.Out, -t.Bare} }

// Less returns what t has beyond u, each count floored at zero.
func (t Tokens) Less(u Tokens) Tokens {
	return Tokens{max(t.In-u.In, 0), max(t.Out-u.Out, 0), max(t.Bare-u.Bare, 0)}
}

// Min returns the part of t that u covers.
func (t Tokens) Min(u Tokens) Tokens {
	return Tokens{min(t.In, u.In), min(t.Out, u.Out), min(t.Bare, u.Bare)}
}

// ParseCount reads an int, a whole double or a numeric string as a count.
func ParseCount(v *attribute.Value) (n int64, valid bool) {
	var f float64
	switch v.Type() {
	case attribute.INT64:
		return intCount(v)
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
	return int64(f), f >= 0 && f <= MaxCount && f == math.Trunc(f)
}

func intCount(v *attribute.Value) (n int64, valid bool) {
	n = v.AsInt64()
	return n, uint64(n) <= MaxCount && v.Type() == attribute.INT64
}
