package spanfacts

import (
	"strings"

	"go.opentelemetry.io/otel/attribute"
)

// clues has, for each meaning, the value under the best-ranked key of a span. So
// only the values that the span's role calls for are ever read.
type clues struct {
	values [toolID + 1]*attribute.Value
	ranks  [toolID + 1]uint8
	// fromReplies is how many attributes there are from the first that bears on
	// tool requests.
	fromReplies int
}

// gather goes over a span's attributes once. What holds for any role goes in f.
func (c *clues) gather(attrs []attribute.KeyValue, f *Facts) {
	for i := range attrs {
		kv := &attrs[i]
		if !mayBeRead(kv.Key) {
			continue
		}
		switch m, rank := classify(string(kv.Key)); {
		case m == unread:
		case m <= guardMark:
			f.readValue(kv, m, rank, c)
		case m < toolID:
			c.offer(m, rank, &kv.Value)
		default:
			if c.fromReplies = max(c.fromReplies, len(attrs)-i); m == toolID {
				c.offerToolID(rank, &kv.Value)
			}
		}
	}
}

// offerToolID lets any id beat an empty one.
func (c *clues) offerToolID(rank uint8, v *attribute.Value) {
	if c.has(toolID) && text(v) == "" {
		return
	}
	if c.text(toolID) == "" {
		c.values[toolID] = nil
	}
	c.offer(toolID, rank, v)
}

// lastRank is for a value that is invalid.
const lastRank = 255

// offer reports whether v is the best so far.
func (c *clues) offer(m meaning, rank uint8, v *attribute.Value) bool {
	if c.values[m] != nil && rank > c.ranks[m] {
		return false
	}
	c.values[m], c.ranks[m] = v, rank
	return true
}

func (c *clues) has(m meaning) bool { return c.values[m] != nil }

// isForeign reports whether the best usable value is under another dialect's key.
func (c *clues) isForeign(m meaning) bool { return c.ranks[m] > 0 && c.ranks[m] < lastRank }

func (c *clues) text(m meaning) string {
	if !c.has(m) {
		return ""
	}
	return text(c.values[m])
}

func (c *clues) role(spanName string) Role {
	if op := c.text(operation); op != "" {
		if role := roleOfOperation(op); role != Plain {
			return role
		}
		return roleOfOperation(strings.ToLower(strings.TrimSpace(op)))
	}
	switch strings.ToUpper(c.text(inferenceKind)) {
	case "LLM":
		return Model
	case "EMBEDDING":
		return Embedding
	case "TOOL":
		return Tool
	case "AGENT":
		return Agent
	}
	namesModel := c.has(responseModel) || c.has(requestModel) && !c.isForeign(requestModel)
	answered := c.has(responseModel) || c.has(inputCount) || c.has(outputCount) || c.has(responseID)
	namesTool := c.has(toolID) || c.has(toolName)
	switch {
	case strings.HasPrefix(c.text(vercelOperation), "ai.embed"), strings.HasPrefix(spanName, "ai.embed"):
		return Embedding
	case namesModel && (answered || !namesTool): // OpenLIT puts tool ids on model spans
		return Model
	case namesTool:
		return Tool
	}
	return Plain
}
