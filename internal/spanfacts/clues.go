package spanfacts

import (
	"cmp"
	"math"
	"strings"

	"go.opentelemetry.io/otel/attribute"
)

// clues has, for each meaning, the value at the best location that a span has.
type clues struct {
	values  [ToolID + 1]*attribute.Value
	sources [ToolID + 1]*binding
	counts  [Cost]int64

	role       Role
	roleSource *binding
	// costParts and otherCost stand in for a total cost, in that order.
	costParts, otherCost float64
	invalid              *Invalid

	hasFigures, countAsText, hasMarks, hasContent bool
	// fromReplies is how many attributes there are from the first that bears on
	// tool requests.
	fromReplies int
	hasReply    bool
}

// gather goes over a span's attributes once. It reads either the locations that
// are inside content, or all the others.
func (c *clues) gather(t *Table, attrs []attribute.KeyValue, scope Scope, content bool) {
	for i := range attrs {
		kv := &attrs[i]
		found := t.lookup(string(kv.Key))
		hasPaths := false
		for k := range found {
			switch b := &found[k]; {
			case b.scoped && !b.emitter.appliesTo(scope):
			case b.meaning >= messagesReply:
				c.fromReplies = max(c.fromReplies, len(attrs)-i)
				c.hasReply = c.hasReply || b.meaning != finishReason
			case b.content != content:
				c.hasContent = true
			case b.path.isSet():
				hasPaths = true
			case b.meaning == ToolID:
				c.fromReplies = max(c.fromReplies, len(attrs)-i)
				fallthrough
			default:
				c.note(b, string(kv.Key), &kv.Value)
			}
		}
		if hasPaths {
			c.gatherInside(kv, found, scope, content)
		}
	}
}

func (c *clues) gatherInside(kv *attribute.KeyValue, found []binding, scope Scope, content bool) {
	json := textOfJSON(&kv.Value)
	// Paths into one object mostly follow one another, and then share one parse.
	fields, parsed := make([]jsonField, 0, 16), (*jsonPath)(nil)
	for k := range found {
		b := &found[k]
		if !b.path.isSet() || b.content != content || !b.emitter.appliesTo(scope) || b.meaning <= ToolID && !c.isBetter(b) {
			continue
		}
		if parsed == nil || parsed.object != b.path.object {
			fields, parsed = appendFields(fields[:0], json, b.path.object), &b.path
		}
		if value := b.path.valueIn(fields); value.Type() != attribute.EMPTY {
			kept := value // only a value that was found is allocated
			c.note(b, b.key, &kept)
		}
	}
}

func (c *clues) isBetter(b *binding) bool {
	best := c.sources[b.meaning]
	return best == nil || b.rank < best.rank
}

func (c *clues) note(b *binding, key string, v *attribute.Value) {
	switch m := b.meaning; {
	case m < Cost:
		c.noteCount(b, v)
	case m <= ToolID:
		if c.isBetter(b) && (m != ToolID || text(v) != "") {
			c.values[m], c.sources[m], c.hasFigures = v, b, c.hasFigures || m == Cost
		}
	case m == roleWord:
		c.noteRole(b, text(v))
	case m == costPart:
		c.costParts, c.hasFigures = c.costParts+parseCost(v), true
	case m == GuardMark:
		c.hasMarks = true
	case b.isCostDetail(key):
		c.otherCost, c.hasFigures = max(c.otherCost, parseCost(v)), true
	}
}

func (c *clues) noteCount(b *binding, v *attribute.Value) {
	n, valid := ParseCount(v)
	switch m := b.meaning; {
	case valid:
		c.countAsText = c.countAsText || m < Total && v.Type() == attribute.STRING
		if c.isBetter(b) {
			c.values[m], c.sources[m], c.counts[m], c.hasFigures = v, b, n, true
		}
	case m <= Total && c.invalid == nil:
		c.invalid = &Invalid{b.key, describe(v)}
	}
}

// noteRole lets a word that says "no call" win over one from a better key, as a
// prompt template or a count of tokens often has the operation of a call.
func (c *clues) noteRole(b *binding, word string) {
	found := b.roles.slotOf(word)
	if found.key == "" {
		found = b.roles.slotOf(normalWord(word))
	}
	if found.key == "" {
		found = b.roles.slotOf(anyWord)
	}
	if role := found.value; found.key != "" && (c.roleSource == nil || precedence(role, b) < precedence(c.role, c.roleSource)) {
		c.role, c.roleSource = role, b
	}
}

func precedence(role Role, b *binding) int {
	if role == Plain || role == Unbilled {
		return int(b.rank) - math.MaxUint16
	}
	return int(b.rank)
}

func (c *clues) has(m Meaning) bool { return c.values[m] != nil }

func (c *clues) provesRole(m Meaning) bool { return c.has(m) && !c.sources[m].emitter.needsRole }

func (c *clues) text(m Meaning) string {
	if !c.has(m) {
		return ""
	}
	return text(c.values[m])
}

// name undoes the quotes of an emitter that writes every value as JSON.
func (c *clues) name(m Meaning) string {
	return strings.TrimSuffix(strings.TrimPrefix(c.text(m), `"`), `"`)
}

func (c *clues) figures() Figures {
	f := Figures{Tokens{In: c.counts[Input], Out: c.counts[Output]}, Details{c.counts[CacheRead], c.counts[CacheWrite], c.counts[Reasoning], cmp.Or(c.costParts, c.otherCost)}}
	if f.Tokens.IsZero() {
		f.Bare = c.counts[Total]
	}
	if c.has(Cost) {
		f.Cost = parseCost(c.values[Cost])
	}
	return f
}

// readRole falls back on what else the span has, where it has no known word.
func (c *clues) readRole() (role Role, unconfirmed bool) {
	namesModel := c.provesRole(requestModel) || c.has(responseModel)
	answered := c.has(responseModel) || c.has(Input) || c.has(Output) || c.has(responseID)
	switch namesTool := c.provesRole(ToolID) || c.provesRole(toolName); {
	case c.roleSource != nil:
		return c.role, false
	case namesModel && (answered || !namesTool): // OpenLIT puts tool ids on model spans
		return Model, !answered && !c.hasReply
	case namesTool:
		return Tool, false
	}
	return Plain, false
}

// isStandard reports whether a sum of the standard keys finds each figure.
func (c *clues) isStandard(f *Figures) bool {
	isAt := func(m Meaning, key string) bool { return !c.has(m) || c.sources[m].key == key }
	isUnderUsage := func(m Meaning, n int64) bool { return n == 0 || strings.HasPrefix(c.sources[m].key, UsagePrefix) }
	return !c.countAsText && isAt(Input, InputTokens) && isAt(Output, OutputTokens) &&
		isUnderUsage(CacheRead, f.CacheRead) && isUnderUsage(CacheWrite, f.CacheWrite) && isUnderUsage(Reasoning, f.Reasoning)
}
