package spanfacts

import "strings"

// A reply is nearly all prose, which a parser reads byte by byte. This file
// passes over it with searches that run at memory speed, and leaves the rest to
// the parser. Quotes inside a JSON string are escaped, so prose cannot pass for
// structure.

const (
	// near is the most text that is expected between prose and the next key's end.
	near = 64
	// minProse is the shortest string that is worth passing over.
	minProse = 128
)

// proseLength returns the offset of the quote that ends a field's string, given
// the text after its opening quote, or len(json) if there is none.
//
// Each escaped quote stops the search, so after a few it skips to near the next
// key. If that is too far, what follows the result does not read as JSON.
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
			at = max(at, endOfNextKey(json, at)-near)
		}
	}
}

func endsInEscape(text string) (escapes bool) {
	for i := len(text) - 1; i >= 0 && text[i] == '\\'; i-- {
		escapes = !escapes
	}
	return escapes
}

// endOfNextKey returns the offset of the first colon after a string, or len(json).
func endOfNextKey(json string, from int) int {
	for at := from; ; at++ {
		next := strings.IndexByte(json[at:], ':')
		if next < 0 {
			return len(json)
		}
		at += next
		end := at - 1
		for end > from && json[end] <= ' ' {
			end--
		}
		if end > from && json[end] == '"' && !endsInEscape(json[:end]) {
			return at
		}
	}
}

// withoutProse returns json with its long "content" and "text" strings emptied, if it
// has any and the result is valid.
func withoutProse(json string) (short string, ok bool) {
	var kept strings.Builder
	copied := 0
	for at := 0; len(json)-at > minProse; {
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
		if length >= minProse {
			kept.Grow(2 * minProse)
			kept.WriteString(json[copied:start])
			copied = start + length
		}
		at = start + length
	}
	if copied == 0 {
		return "", false
	}
	kept.WriteString(json[copied:])
	doc, ok := parseDocument(kept.String())
	return doc.json, ok
}
