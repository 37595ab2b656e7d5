package spanfacts

import (
	"math"
	"strings"
)

// Reply is a model's reply as JSON text that has not been parsed. Its methods
// only search, at memory speed, which settles the usual case: every request is
// answered under its own id. Any doubt is left to a parse.
//
// Quotes inside a JSON string are escaped, so prose cannot match a search.
type Reply struct {
	json  string
	shape shape
}

// IsZero reports whether there is no reply.
func (r Reply) IsZero() bool { return r.json == "" }

// Len returns the bytes that r keeps alive.
func (r Reply) Len() int { return len(r.json) }

// Issues reports whether the text plainly shows a request with this id. False
// proves nothing.
func (r Reply) Issues(id string) bool {
	// A search is fastest from a byte that is rare in prose.
	skip := max(strings.IndexFunc(id, func(c rune) bool { return c < 'a' || c > 'z' }), 0)
	const maxNearMisses = 4
	from := 0
	for range maxNearMisses {
		at := strings.Index(r.json[from:], id[skip:])
		if at < 0 {
			return false
		}
		from += at + 1
		start := from - 1 - skip
		if start >= 0 && strings.HasPrefix(r.json[start:], id) && isRequestID(r.json[:start], r.json[start+len(id):]) {
			return true
		}
	}
	return false
}

// isRequestID reports whether the text between before and after is the id of a
// request, rather than, say, an argument that is also called id.
func isRequestID(before, after string) bool {
	key, isValue := cutColon(before)
	switch {
	case !isValue || !strings.HasPrefix(after, `"`):
		return false
	case strings.HasSuffix(key, `"toolCallId"`), strings.HasSuffix(key, `"toolUseId"`):
		return true
	case !strings.HasSuffix(key, `"id"`):
		return false
	}
	const near = 200
	before, after = before[max(len(before)-near, 0):], after[:min(len(after), near)]
	before = before[strings.LastIndexByte(before, '{')+1:]
	if strings.Contains(before, `"tool_call"`) {
		return true
	}
	if end := strings.IndexAny(after, "{}"); end >= 0 {
		after = after[:end]
	}
	return strings.Contains(after, `"tool_call"`) || strings.Contains(after, `"function"`)
}

// cutColon removes the colon and opening quote that follow a key.
func cutColon(s string) (key string, ok bool) {
	if key, ok = strings.CutSuffix(s, `":"`); !ok {
		key, ok = strings.CutSuffix(s, `": "`)
	}
	if !ok {
		return "", false
	}
	return s[:len(key)+1], true
}

// Uncountable is more requests than can ever be answered.
const Uncountable = math.MaxInt32

// Count returns how many requests the text holds at most.
func (r Reply) Count() int {
	count := 0
	switch r.shape {
	case vercelShape:
		return strings.Count(r.json, `Name"`)
	case choiceShape:
		count = strings.Count(r.json, `UseId"`)
	case vertexShape:
		count = strings.Count(r.json, `Call"`)
	}
	const stem = "_call"
	for from := 0; ; {
		at := strings.Index(r.json[from:], stem)
		if at < 0 {
			return count
		}
		before, after := r.json[:from+at], r.json[from+at+len(stem):]
		from += at + len(stem)
		if !strings.HasPrefix(after, `"`) && !strings.HasPrefix(after, `s"`) {
			continue
		}
		switch key, _ := cutColon(strings.TrimSuffix(before, "tool")); {
		case strings.HasSuffix(key, `"type"`):
			count++
		case !strings.HasSuffix(key, `"finish_reason"`):
			return Uncountable
		}
	}
}

// isOnlyText reports whether the text plainly is a reply without requests.
func (r Reply) isOnlyText() bool {
	if r.shape != messagesShape || !strings.HasPrefix(r.json, `[{"role"`) {
		return false
	}
	parts := 0
	for rest, more := r.json[2:], true; more; {
		_, rest, more = strings.Cut(rest, "{")
		switch {
		case strings.HasPrefix(rest, `"type":"text"`), strings.HasPrefix(rest, `"type": "text"`):
			parts++
		case strings.HasPrefix(strings.TrimLeft(rest, " \t\r\n"), `"`):
			return false
		}
	}
	// A finish reason that speaks of tools would be in the tail.
	tail := r.json[strings.LastIndexByte(r.json[:len(r.json)-1], ']')+1:]
	return parts > 0 && !mentionsTool(tail)
}

// looksWhole reports whether the text closes all that it opens, as cut JSON
// does not.
func (r Reply) looksWhole() bool {
	closes := strings.HasPrefix(r.json, "[") && strings.HasSuffix(r.json, "}]") ||
		strings.HasPrefix(r.json, "{") && strings.HasSuffix(r.json, "}")
	return closes && strings.Count(r.json, "{") == strings.Count(r.json, "}")
}
