package spanfacts

import "strings"

// Reply is a model's reply as JSON text that has not been parsed. One search, at
// memory speed, passes over its prose; the rest looks only at the tail that holds
// its requests. That settles the usual case, in which every request is answered
// under its own id. Any doubt is left to a parse.
//
// Quotes inside a JSON string are escaped, so prose cannot pass for structure.
type Reply struct {
	json  string
	from  int32 // no request begins before this offset
	shape shape
}

// near is how far from a request's marker its other fields are looked for.
const near = 200

// skim returns the reply, or the zero Reply if it plainly has no requests. It
// fails if the text may be cut, or does not look like its shape.
func skim(json string, shape shape) (r Reply, ok bool) {
	marker := indexBeforeQuote(json, "_call")
	switch shape {
	case vercelShape:
		marker = 0
	case choiceShape:
		marker = min(marker, indexBeforeQuote(json, "Use"))
	case vertexShape:
		marker = min(marker, indexBeforeQuote(json, "Call"))
	}
	if marker == len(json) {
		return Reply{}, shape == messagesShape && isTextMessage(json) && endsAfterText(json)
	}

	from := max(marker-near, 0)
	from += max(strings.LastIndexByte(json[from:marker], '{'), 0)
	if json[from] != '{' && from > 0 {
		from = marker
	}
	// Cut JSON leaves open what it opened. A whole tail also closes its message.
	tail := json[from:]
	surplus := strings.Count(tail, "}") - strings.Count(tail, "{")
	closed := surplus > 0 || surplus == 0 && (from <= 1 || shape == choiceShape)
	ends := json[0] == '[' && strings.HasSuffix(json, "}]") || json[0] == '{' && strings.HasSuffix(json, "}") && strings.Contains(tail, "}]")
	// The marker is inside a string, unless it stands for the start of the text.
	quotes := strings.Count(json[marker:], `"`) - strings.Count(json[marker:], `\"`)
	return Reply{json, int32(from), shape}, closed && ends && quotes%2 == min(marker, 1)
}

// indexBeforeQuote finds word, or its plural, at the end of a JSON string. It
// returns len(json) if there is none. Each word starts with a byte that is rare
// in prose, which is what makes the search fast.
func indexBeforeQuote(json, word string) int {
	for from := 0; ; from += len(word) {
		at := strings.Index(json[from:], word)
		if at < 0 {
			return len(json)
		}
		from += at
		if rest := json[from+len(word):]; strings.HasPrefix(strings.TrimPrefix(rest, "s"), `"`) || strings.HasPrefix(rest, `Id"`) {
			return from
		}
	}
}

// isTextMessage reports whether json begins one message, all of whose parts so
// far are text.
func isTextMessage(json string) bool {
	rest, more := strings.CutPrefix(json, `[{"role"`)
	if !more || !strings.Contains(rest[:min(len(rest), near)], `"parts"`) {
		return false
	}
	for more {
		_, rest, more = strings.Cut(rest, "{")
		isText := strings.HasPrefix(rest, `"type":"text"`) || strings.HasPrefix(rest, `"type": "text"`)
		if !isText && strings.HasPrefix(strings.TrimLeft(rest, " \t\r\n"), `"`) {
			return false
		}
	}
	return true
}

// endsAfterText reports whether a message closes its parts and then itself, with
// no finish reason that speaks of tools.
func endsAfterText(json string) bool {
	const closer = `"}]`
	before, after, ok := strings.Cut(json[max(len(json)-near/2, 0):], closer)
	return ok && before != "" && !strings.HasSuffix(before, `\`) && strings.HasSuffix(after, "}]") && !mentionsTool(after)
}

// IsZero reports whether there is no reply.
func (r Reply) IsZero() bool { return r.json == "" }

// Len returns the bytes that r keeps alive.
func (r Reply) Len() int { return len(r.json) }

// abridged returns the reply without the text parts that lead it, if there is
// nothing else before its requests. That is far less to parse.
func (r Reply) abridged() string {
	head, tail := r.json[:r.from], r.json[r.from:]
	if r.shape != messagesShape || len(head) < near || tail[0] != '{' ||
		!strings.HasSuffix(strings.TrimSuffix(head, " "), `"},`) || !isTextMessage(head) {
		return r.json
	}
	return `[{"parts":[` + tail
}

// Count returns how many requests the text holds at most.
func (r Reply) Count() int {
	tail := r.json[r.from:]
	return max(strings.Count(tail, `ame"`), strings.Count(tail, `"id"`)+strings.Count(tail, `Id"`))
}

// Issues reports whether the text plainly shows a request with this id. False
// proves nothing.
func (r Reply) Issues(id string) bool {
	const maxNearMisses = 4
	from := int(r.from)
	for range maxNearMisses {
		at := strings.Index(r.json[from:], id)
		if at < 0 {
			return false
		}
		if from += at; isRequestID(r.json[:from], r.json[from+len(id):]) {
			return true
		}
		from++
	}
	return false
}

// isRequestID reports whether the text between before and after is the id of a
// request, rather than, say, an argument that is also called id.
func isRequestID(before, after string) bool {
	key, quoted := strings.CutSuffix(before, `"`)
	key, isValue := strings.CutSuffix(strings.TrimSuffix(key, " "), ":")
	if !quoted || !isValue || !strings.HasPrefix(after, `"`) {
		return false
	}
	// A request is an item of a list, and an argument is a field of a field.
	before, after = before[max(len(before)-near, 0):], after[:min(len(after), near)]
	opening := max(strings.LastIndexByte(before, '{'), 0)
	outside, inside := strings.TrimSuffix(before[:opening], " "), before[opening:]
	isItem := strings.HasSuffix(outside, "[") || strings.HasSuffix(outside, ",")
	switch {
	case strings.HasSuffix(key, `"toolCallId"`), strings.HasSuffix(key, `"toolUseId"`):
		return isItem || strings.HasSuffix(outside, `"toolUse":`)
	case !strings.HasSuffix(key, `"id"`):
		return false
	case !isItem:
		return strings.HasSuffix(outside, `"function_call":`)
	case strings.Contains(inside, `"tool_call"`):
		return true
	}
	if end := strings.IndexAny(after, "{}"); end >= 0 {
		after = after[:end]
	}
	return strings.Contains(after, `"tool_call"`) || strings.Contains(after, `"function"`)
}
