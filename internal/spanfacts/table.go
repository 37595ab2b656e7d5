package spanfacts

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"go.opentelemetry.io/otel/attribute"
)

// anyWord stands for every value of a role key.
const anyWord = "*"

// Table is the dialects, indexed by key. It is safe for concurrent use.
type Table struct {
	byKey    *index[[]binding]
	prefixes []binding
	// starts has a bit for the first two bytes of every key, and so turns most
	// other keys away without a lookup.
	starts      [256]uint32
	corrections []*emitter
}

// binding is one location of one dialect.
type binding struct {
	key     string
	path    jsonPath // empty for a whole attribute
	meaning Meaning
	rank    uint16 // the lowest wins
	content bool
	emitter *emitter
	scoped  bool
	roles   *index[Role]
}

func (b *binding) isCostDetail(key string) bool {
	return b.meaning == CostDetail || b.meaning == UsageDetail && strings.Contains(key, "cost")
}

var defaultTable = sync.OnceValue(func() *Table { return newTable(nil) })

// NewTable returns the table of valid dialects, followed by the built-in ones.
func NewTable(dialects []Dialect) *Table {
	if len(dialects) == 0 {
		return defaultTable()
	}
	return newTable(dialects)
}

// BuiltIn returns the built-in dialects, in their order.
func BuiltIn() (dialects []Dialect) {
	for _, e := range builtIn {
		dialects = append(dialects, e.Dialect)
	}
	return dialects
}

func newTable(dialects []Dialect) *Table {
	var emitters []emitter
	for _, d := range dialects {
		emitters = append(emitters, emitter{Dialect: d})
	}
	emitters = append(append(emitters, builtIn...), guardKeys)
	t, byKey, rank := new(Table), map[string][]binding{}, uint16(0)
	for i := range emitters {
		e := &emitters[i]
		places := e.places()
		for _, m := range slices.Sorted(maps.Keys(e.more)) {
			places = append(places, place{meaning: m, locations: e.more[m]})
		}
		for _, p := range places {
			for _, location := range p.locations {
				rank++
				t.add(byKey, e, p.meaning, location, rank)
			}
		}
		if e.InputLeavesOutCache || e.OutputLeavesOutReasoning {
			t.corrections = append(t.corrections, e)
		}
	}
	t.byKey = newIndex(byKey)
	return t
}

func (t *Table) add(byKey map[string][]binding, e *emitter, m Meaning, location string, rank uint16) {
	key, path, _ := strings.Cut(location, "#")
	b := binding{key: key, path: parsePath(path), meaning: m, rank: rank, content: slices.Contains(e.Content, key), emitter: e, scoped: e.Scope != ""}
	if m == roleWord {
		roles := map[string]Role{}
		for word, role := range e.Roles {
			roles[word], roles[normalWord(word)] = roleNames[role], roleNames[role]
		}
		b.roles = newIndex(roles)
	}
	first, second := startOf(key)
	t.starts[first] |= second
	if prefix, ok := strings.CutSuffix(key, "*"); ok {
		b.key = prefix
		t.prefixes = append(t.prefixes, b)
	} else {
		byKey[key] = append(byKey[key], b)
	}
}

func startOf(key string) (first byte, second uint32) {
	if len(key) < 2 {
		return 0, 1
	}
	return key[0], 1 << (key[1] & 31)
}

func (t *Table) mayRead(key string) bool {
	first, second := startOf(key)
	return t.starts[first]&second != 0
}

// lookup returns the bindings of a key, in the order of the table.
func (t *Table) lookup(key string) []binding {
	if !t.mayRead(key) {
		return nil
	}
	if found := t.byKey.slotOf(key).value; found != nil {
		return found
	}
	for i := range t.prefixes {
		if strings.HasPrefix(key, t.prefixes[i].key) {
			return t.prefixes[i : i+1]
		}
	}
	return nil
}

// Relevant reports whether attrs may hold anything for Read to find.
func (t *Table) Relevant(attrs []attribute.KeyValue) bool {
	for i := range attrs {
		if key := string(attrs[i].Key); t.mayRead(key) {
			if found := t.lookup(key); found != nil && found[0].meaning != errorType {
				return true
			}
		}
	}
	return false
}

// Reads reports whether the guard reads or moves the attribute with this key, on
// the spans of some scope.
func (t *Table) Reads(key string) bool {
	return t.lookup(key) != nil || isTruncationMark(key)
}

func isTruncationMark(key string) bool { return strings.HasSuffix(key, ".truncated") }

// MeaningOf returns what an edit must take a key for. Content is never edited,
// and so is Unread.
func (t *Table) MeaningOf(key string, scope Scope) Meaning {
	found := t.lookup(key)
	for i := range found {
		switch b := &found[i]; {
		case b.scoped && !b.emitter.appliesTo(scope):
		case b.content:
			return Unread
		case b.meaning == costPart, b.meaning == Cost && b.path.isSet(), b.isCostDetail(key):
			return CostDetail
		case b.meaning.isFigure() && b.path.isSet():
			return UsageDocument
		case b.meaning == aggregateMark:
			return UsageDetail
		default:
			return b.meaning
		}
	}
	return Unread
}

// ReadsFigure reports whether a figure is read from the attribute with this key.
func (t *Table) ReadsFigure(key string, scope Scope) bool {
	return slices.ContainsFunc(t.lookup(key), func(b binding) bool { return b.meaning.isFigure() && b.emitter.appliesTo(scope) })
}

// normalWord undoes case, spaces and JSON's quotes.
func normalWord(word string) string { return strings.ToLower(strings.Trim(word, `" `)) }
