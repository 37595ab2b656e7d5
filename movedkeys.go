package genaiguard

import (
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"

	"github.com/genaiguard/genaiguard/internal/spanfacts"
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
		if key := attrs[i].Key; strings.HasPrefix(string(key), k.prefix) || key == spanfacts.OriginalToolID {
			taken = append(taken, key)
		}
	}
	return taken
}

// vacant returns the key that a value moves to. That is a longer one if the
// application or an earlier guard has a value in the usual place.
func (k *movedKeys) vacant(from attribute.Key, group spanfacts.Group, taken []attribute.Key) attribute.Key {
	to := attribute.Key(spanfacts.OriginalToolID)
	if group != spanfacts.ToolID {
		to = k.of(from)
	}
	for longer := from; slices.Contains(taken, to); to = longer {
		longer = attribute.Key(k.prefix) + longer
	}
	return to
}
