package genaiguard

import (
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"

	"github.com/genaiguard/genaiguard/internal/spanfacts"
)

// The attributes that the guard writes. They are a stored format, and never change.
const (
	// ViolationsKey lists the names of the rules that a span broke.
	ViolationsKey attribute.Key = spanfacts.Violations

	// UnattributedInputTokensKey and UnattributedOutputTokensKey hold the excess on
	// an ambiguous span that nothing beneath it explains.
	UnattributedInputTokensKey  attribute.Key = spanfacts.UnattributedInput
	UnattributedOutputTokensKey attribute.Key = spanfacts.UnattributedOutput
	// CreditedInputTokensKey and CreditedOutputTokensKey hold what a span gave up
	// because a span above it had already left with those tokens.
	CreditedInputTokensKey  attribute.Key = spanfacts.CreditedInput
	CreditedOutputTokensKey attribute.Key = spanfacts.CreditedOutput
	// OriginalInputTokensKey and OriginalOutputTokensKey hold an understated count
	// as it was.
	OriginalInputTokensKey  attribute.Key = spanfacts.OriginalInput
	OriginalOutputTokensKey attribute.Key = spanfacts.OriginalOutput
	// DuplicateOfKey holds the id of the span that kept the tokens of the same reply.
	DuplicateOfKey attribute.Key = spanfacts.DuplicateOf
	// OwnUsageKey is true where the figures that a span has left are its own.
	OwnUsageKey attribute.Key = spanfacts.OwnUsage

	// OriginalToolCallIDKey holds a tool-call id that was moved aside.
	OriginalToolCallIDKey attribute.Key = spanfacts.OriginalToolID
	// IssuedToolCallIDsKey and IssuedToolNamesKey are written by [RecordToolCalls].
	IssuedToolCallIDsKey attribute.Key = spanfacts.IssuedToolIDs
	IssuedToolNamesKey   attribute.Key = spanfacts.IssuedToolNames

	// TraceAccountingKey is exact, ambiguous or partial, on the root of a trace.
	TraceAccountingKey attribute.Key = spanfacts.TraceAccounting
	// TraceInputTokensKey and TraceOutputTokensKey add up, over the spans of a trace
	// that have them, to its total.
	TraceInputTokensKey  attribute.Key = spanfacts.TraceInput
	TraceOutputTokensKey attribute.Key = spanfacts.TraceOutput
)

// movedKeys names the keys that values move to. The commonest are built once.
type movedKeys struct {
	prefix               string
	input, output, total attribute.Key
}

func newMovedKeys(prefix string) movedKeys {
	key := attribute.Key(prefix)
	return movedKeys{prefix, key + "input_tokens", key + "output_tokens", key + "total_tokens"}
}

func (k *movedKeys) of(key attribute.Key) attribute.Key {
	switch key {
	case spanfacts.InputTokens:
		return k.input
	case spanfacts.OutputTokens:
		return k.output
	case spanfacts.TotalTokens:
		return k.total
	}
	return attribute.Key(k.prefix + strings.TrimPrefix(string(key), spanfacts.UsagePrefix))
}

// takenIn appends the keys of attrs that a value could move to.
func (k *movedKeys) takenIn(attrs []attribute.KeyValue, taken []attribute.Key) []attribute.Key {
	for i := range attrs {
		if key := attrs[i].Key; strings.HasPrefix(string(key), k.prefix) || key == OriginalToolCallIDKey {
			taken = append(taken, key)
		}
	}
	return taken
}

// vacant returns the key that a value moves to. That is a longer one if the
// application or an earlier guard has a value in the usual place.
func (k *movedKeys) vacant(from attribute.Key, m spanfacts.Meaning, taken []attribute.Key) attribute.Key {
	to := OriginalToolCallIDKey
	if m != spanfacts.ToolID {
		to = k.of(from)
	}
	for longer := from; slices.Contains(taken, to); to = longer {
		longer = attribute.Key(k.prefix) + longer
	}
	return to
}
