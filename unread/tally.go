package unread

import (
	"cmp"
	"maps"
	"slices"

	"github.com/genaiguard/genaiguard"
)

// maxKeysPerScope is more than an emitter has, unless its keys have ids in them.
const maxKeysPerScope = 32

// A count is a token-like number on a span.
type count struct {
	location string
	figure   figure
	value    float64
}

// A tally is what was found on the spans of one scope.
type tally struct {
	seen map[string]bool
	// chosen has, for each figure, the locations that were the best on some span.
	chosen                     [figureCount][]string
	cacheApart, reasoningApart bool
}

func newTally() *tally { return &tally{seen: map[string]bool{}} }

// add takes the counts of one span.
func (t *tally) add(counts []count) {
	slices.SortFunc(counts, func(a, b count) int { return plainerFirst(a.location, b.location) })
	var best [figureCount]float64
	for _, c := range counts {
		if !t.seen[c.location] && len(t.seen) >= maxKeysPerScope {
			continue
		}
		t.seen[c.location] = true
		if best[c.figure] > 0 {
			continue
		}
		best[c.figure] = c.value
		if !slices.Contains(t.chosen[c.figure], c.location) {
			t.chosen[c.figure] = append(t.chosen[c.figure], c.location)
			slices.SortFunc(t.chosen[c.figure], plainerFirst)
		}
	}
	t.cacheApart = t.cacheApart || best[input] > 0 && best[cacheRead]+best[cacheWrite] > best[input]
	t.reasoningApart = t.reasoningApart || best[output] > 0 && best[reasoning] > best[output]
}

// plainerFirst puts input_tokens before input_tokens.audio.
func plainerFirst(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }

func (t *tally) keys() []string { return slices.Sorted(maps.Keys(t.seen)) }

func (t *tally) dialect(scope string) genaiguard.Dialect {
	return genaiguard.Dialect{
		Scope: scope, Input: t.chosen[input], Output: t.chosen[output], Total: t.chosen[total],
		CacheRead: t.chosen[cacheRead], CacheWrite: t.chosen[cacheWrite], Reasoning: t.chosen[reasoning],
		InputLeavesOutCache: t.cacheApart, OutputLeavesOutReasoning: t.reasoningApart,
	}
}
