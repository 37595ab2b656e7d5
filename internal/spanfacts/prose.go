package spanfacts

import "strings"

// A reply is nearly all prose, which a parser reads byte by byte. This file
// passes over it with searches that run at memory speed, and leaves the rest to
// the parser. Quotes inside a JSON string are escaped, so prose cannot pass for
// structure.

// near is the most text that is expected between prose and the next object.
const near = 128

// proseLength returns the offset of the quote that ends a JSON string, given the
// text after its opening quote, or len(json) if there is none.
//
// Each escaped quote stops the search, so after a few it skips to near the next
// object. It can thus overshoot into later fields, but never into a request.
func proseLength(json string) int {
	const quotesBeforeSkip = 2
	for at, quotes := 0, 1; ; at, quotes = at+1, quotes+1 {
		next := strings.IndexByte(json[at:], '"')
		if next < 0 {
			return len(json)
		}
		if at += next; !endsInEscape(json[:at]) {
			return at
		}
		if quotes == quotesBeforeSkip {
			at += max(nextObject(json[at:])-near, 0)
		}
	}
}

func endsInEscape(text string) (escapes bool) {
	for i := len(text) - 1; i >= 0 && text[i] == '\\'; i-- {
		escapes = !escapes
	}
	return escapes
}

// nextObject returns the offset of the first brace that a key follows, or len(json).
func nextObject(json string) int {
	for rest := json; ; {
		at := strings.IndexByte(rest, '{')
		if at < 0 {
			return len(json)
		}
		after := rest[at+1:]
		for rest = after; rest != "" && rest[0] <= ' '; {
			rest = rest[1:]
		}
		if strings.HasPrefix(rest, `"`) {
			return len(json) - len(after) - 1
		}
	}
}

// withoutProse returns json with its leading "content" and "text" strings
// emptied. If a search has overshot, the result is most likely invalid.
func withoutProse(json string) string {
	var kept strings.Builder
	copied := 0
	for at := 0; len(json)-at > 2*near; {
		colon := strings.IndexByte(json[at:], ':')
		if colon < 0 {
			break
		}
		key := json[at : at+colon]
		at += colon + 1
		value, isString := strings.CutPrefix(strings.TrimPrefix(json[at:], " "), `"`)
		if !isString {
			continue
		}
		start, length := len(json)-len(value), 0
		if strings.HasSuffix(key, `"content"`) || strings.HasSuffix(key, `"text"`) {
			length = proseLength(value)
		}
		if length > near {
			kept.Grow(2 * near)
			kept.WriteString(json[copied:start])
			copied = start + length
		}
		at = start + length
	}
	if copied == 0 {
		return json
	}
	kept.WriteString(json[copied:])
	return kept.String()
}
