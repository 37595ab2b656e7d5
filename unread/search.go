// Package unread finds numbers that look like token counts and that the guard does
// not read, so that an unknown emitter does not pass as a total of zero. It goes by
// names alone, and never keeps a value.
package unread

import (
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"go.opentelemetry.io/otel/attribute"

	"github.com/genaiguard/genaiguard"
)

const (
	// maxDocumentBytes is more than any usage takes, and less than most messages.
	maxDocumentBytes = 4096
	maxDocumentDepth = 4
	// maxReadings bounds the memory where keys have ids in them.
	maxReadings = 4096
)

// Search goes through spans one by one. It is not safe for concurrent use.
type Search struct {
	auditor  *genaiguard.Auditor
	readings map[string]reading
	scopes   map[string]*tally
}

// NewSearch returns a search for what the auditor does not read.
func NewSearch(auditor *genaiguard.Auditor) *Search {
	return &Search{auditor: auditor, readings: map[string]reading{}, scopes: map[string]*tally{}}
}

// Add searches a span. It needs the attributes that the auditor reads, and those
// that [Needs] names.
func (s *Search) Add(span genaiguard.Span) {
	isUnread := func(kv attribute.KeyValue) bool {
		key := string(kv.Key)
		return s.reading(key).mayHoldCounts() && !s.auditor.ReadsFigure(span.Scope, key) && !strings.HasPrefix(key, s.auditor.AggregatePrefix())
	}
	if !slices.ContainsFunc(span.Attributes, isUnread) {
		return
	}
	lacks := s.lacking(&span)
	if !lacks[input] && !lacks[output] {
		return
	}
	var counts []count
	for _, kv := range span.Attributes {
		if isUnread(kv) {
			counts = s.appendCounts(counts, string(kv.Key), kv.Value)
		}
	}
	if counts = slices.DeleteFunc(counts, func(c count) bool { return !lacks[c.figure] }); len(counts) == 0 {
		return
	}
	if s.scopes[span.Scope] == nil {
		s.scopes[span.Scope] = newTally()
	}
	s.scopes[span.Scope].add(counts)
}

// lacking returns the figures that are worth naming on a span. Beside a count that
// is read, any number but the other count is a detail.
func (s *Search) lacking(span *genaiguard.Span) (lacks [figureCount]bool) {
	var hasInput, hasOutput, hasTotal bool
	for _, kv := range span.Attributes {
		if kv.Key == genaiguard.ViolationsKey && movedUsage(kv.Value) {
			return lacks
		}
		if !s.auditor.ReadsFigure(span.Scope, string(kv.Key)) {
			continue
		}
		switch r := s.reading(string(kv.Key)); {
		case r.isCost:
		case r.figure == noFigure, isDocument(kv.Value): // its name does not say which it holds
			hasInput, hasOutput = true, true
		default:
			hasInput, hasOutput, hasTotal = hasInput || r.figure == input, hasOutput || r.figure == output, hasTotal || r.figure == total
		}
	}
	for f := total; f < figureCount; f++ {
		lacks[f] = !hasInput && !hasOutput && !hasTotal
	}
	lacks[input], lacks[output] = !hasInput, !hasOutput
	return lacks
}

// movedUsage reports whether an earlier guard, whose aggregate prefix is not known,
// found usage on the span and may have moved it.
func movedUsage(violations attribute.Value) bool {
	rules := strings.ReplaceAll(violations.String(), genaiguard.UsageMissing.String(), "")
	return strings.Contains(rules, "usage_")
}

func (s *Search) reading(key string) reading {
	r, known := s.readings[key]
	if !known {
		if len(s.readings) >= maxReadings {
			clear(s.readings)
		}
		r = readingOf(key)
		s.readings[key] = r
	}
	return r
}

func isDocument(v attribute.Value) bool {
	return v.Type() == attribute.MAP || v.Type() == attribute.STRING && strings.HasPrefix(strings.TrimSpace(v.AsString()), "{")
}

func (s *Search) appendCounts(counts []count, key string, v attribute.Value) []count {
	switch {
	case strings.ContainsAny(key, "#*"): // no dialect can name it
	case !isDocument(v):
		return s.appendCount(counts, key, v.String())
	case s.reading(key).mayBeDocument:
		if text := v.String(); len(text) <= maxDocumentBytes && gjson.Valid(text) {
			return s.appendFields(counts, key+"#", gjson.Parse(text), maxDocumentDepth)
		}
	}
	return counts
}

// fieldName keeps prose, which may be a prompt, out of the findings.
var fieldName = regexp.MustCompile(`^[\w-]{1,48}$`)

func (s *Search) appendFields(counts []count, prefix string, object gjson.Result, depth int) []count {
	for name, value := range object.ForEach {
		switch {
		case !fieldName.MatchString(name.Str):
		case !value.IsObject():
			counts = s.appendCount(counts, prefix+name.Str, value.String())
		case depth > 1:
			counts = s.appendFields(counts, prefix+name.Str+".", value, depth-1)
		}
	}
	return counts
}

func (s *Search) appendCount(counts []count, location, text string) []count {
	const maxCount = 1e12 // above it are times and ids
	f := s.reading(location).figure
	if f == noFigure {
		return counts
	}
	n, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || n <= 0 || n > maxCount || n != math.Trunc(n) {
		return counts
	}
	return append(counts, count{location, f, n})
}

// Findings returns what has been found, in the order of the scopes' names.
func (s *Search) Findings() (found Findings) {
	for _, name := range slices.Sorted(maps.Keys(s.scopes)) {
		t := s.scopes[name]
		found = append(found, Scope{Name: name, Keys: t.keys(), Dialect: t.dialect(name)})
	}
	return found
}
