package unread

import (
	"regexp"
	"slices"
	"strings"
)

// A figure is what a name suggests that its number counts.
type figure uint8

const (
	noFigure figure = iota
	input
	output
	total
	cacheRead
	cacheWrite
	reasoning
	figureCount
)

var stems = [...]string{"tok", "usage", "eval_count", "metrics", "stats"}

// Needs reports whether a [Search] looks at the attribute with this key, beyond those
// that the guard reads. A reader of traces may drop the others.
func Needs(key string) bool {
	key = strings.ToLower(key)
	return slices.ContainsFunc(stems[:], func(stem string) bool { return strings.Contains(key, stem) })
}

// words is a name in lower case, split at its punctuation and its capitals.
type words []string

var wordPattern = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+`)

func wordsOf(name string) words {
	found := wordPattern.FindAllString(name, -1)
	for i := range found {
		found[i] = strings.ToLower(found[i])
	}
	return found
}

// has reports whether w has any of the words in a list with spaces between.
func (w words) has(list string) bool {
	for word := range strings.FieldsSeq(list) {
		if slices.Contains(w, word) {
			return true
		}
	}
	return false
}

// Words that make a number something other than tokens spent by its span.
const (
	limits     = "max maximum min limit limits ratelimit budget remaining available quota threshold window capacity bucket"
	estimates  = "estimate estimated estimates approx approximate expected predicted saved"
	times      = "time timestamp ms ns sec second seconds latency duration ttft per rate ratio percent speed throughput ttl expires expiry"
	money      = "cost costs price usd"
	aggregates = "aggregate aggregated cumulative accumulated rollup"
	otherSense = "id ids index auth oauth access refresh csrf jwt page chunk document bytes chars characters cpu disk network"
)

// codexTurn holds the sum of a turn's calls, and has no word that says so.
const codexTurn = "codex.turn.token_usage."

// figureOf guesses what is counted at a location.
func figureOf(location string) figure {
	w := wordsOf(location)
	if slices.ContainsFunc([]string{limits, estimates, times, money, aggregates, otherSense}, w.has) ||
		strings.HasPrefix(location, "genaiguard.") || strings.HasPrefix(location, codexTurn) {
		return noFigure
	}
	switch named := namedFigure(location, w); {
	case w.has("tokens toks tokencount"), w.has("token tok") && (named != noFigure || w.has("count counts usage used")):
		if named == noFigure {
			return total
		}
		return named
	case w.has("usage") && w[len(w)-1:].has("input output prompt completion"):
		return named
	case strings.HasSuffix(location, "prompt_eval_count"): // Ollama's names
		return input
	case strings.HasSuffix(location, "eval_count"):
		return output
	}
	return noFigure
}

// namedFigure lets the last part of a location decide, as in llm.completion.prompt_tokens.
func namedFigure(location string, all words) figure {
	switch isCached := all.has("cache cached") && !all.has("no non miss"); {
	case isCached && all.has("write written creation created"):
		return cacheWrite
	case isCached:
		return cacheRead
	case all.has("reasoning thinking thoughts"):
		return reasoning
	}
	for _, part := range slices.Backward(strings.FieldsFunc(location, func(r rune) bool { return r == '.' || r == '#' })) {
		switch w := wordsOf(part); {
		case w.has("input prompt"):
			return input
		case w.has("output completion generated candidates"):
			return output
		case w.has("total"):
			return total
		case w.has("in sent request"):
			return input
		case w.has("out received response"):
			return output
		}
	}
	return noFigure
}

// A reading is what a key's name suggests.
type reading struct {
	figure figure
	// mayBeDocument says that JSON under the key may hold counts.
	mayBeDocument bool
	isCost        bool
}

func (r reading) mayHoldCounts() bool { return r.figure != noFigure || r.mayBeDocument }

func readingOf(key string) reading {
	w := wordsOf(key)
	return reading{figureOf(key), w.has("usage token tokens metrics stats"), w.has(money)}
}
