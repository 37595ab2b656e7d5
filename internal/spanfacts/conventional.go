package spanfacts

import "strings"

// spelling is the fixed text of an output message whose fields come in the order
// of the conventions, as most instrumentations write them.
type spelling struct {
	message, text, call, name, arguments, comma, finishReason string
}

var (
	compact = spelling{
		message: `[{"role":"assistant","parts":[`, text: `{"type":"text","content":"`,
		call: `{"type":"tool_call","id":"`, name: `","name":"`, arguments: `","arguments":`,
		comma: `,`, finishReason: `],"finish_reason":"`,
	}
	spaced = spelling{ // Python's
		message: `[{"role": "assistant", "parts": [`, text: `{"type": "text", "content": "`,
		call: `{"type": "tool_call", "id": "`, name: `", "name": "`, arguments: `", "arguments": `,
		comma: `, `, finishReason: `], "finish_reason": "`,
	}
)

// readSpelled reads a message by matching its fixed text, which is several times
// faster than a parse. On any other text it fails, and may have changed r.
func (r *Requests) readSpelled(json string, s *spelling) bool {
	rest, ok := strings.CutPrefix(json, s.message)
	if !ok {
		return false
	}
	for more := true; more; rest, more = strings.CutPrefix(rest, s.comma) {
		if prose, isText := strings.CutPrefix(rest, s.text); isText {
			rest, ok = strings.CutPrefix(prose[proseLength(prose):], `"}`)
		} else {
			rest, ok = r.readSpelledCall(rest, s)
		}
		if !ok {
			return false
		}
	}
	if rest, ok = strings.CutPrefix(rest, s.finishReason); !ok {
		return rest == "]}]"
	}
	reason, rest := cutWord(rest)
	r.noteFinishReason(reason)
	return rest == `"}]`
}

func (r *Requests) readSpelledCall(json string, s *spelling) (rest string, ok bool) {
	rest, isCall := strings.CutPrefix(json, s.call)
	id, rest := cutWord(rest)
	rest, isNamed := strings.CutPrefix(rest, s.name)
	name, rest := cutWord(rest)
	if !isCall || !isNamed {
		return "", false
	}
	r.add(id, name)
	if arguments, found := strings.CutPrefix(rest, s.arguments); found {
		return strings.CutPrefix(arguments[len(leadingValue(arguments)):], "}")
	}
	return strings.CutPrefix(rest, `"}`)
}

// cutWord cuts the inside of a JSON string at its end, or at its first escape.
func cutWord(json string) (word, rest string) {
	end := max(strings.IndexByte(json, '"'), 0)
	if escape := strings.IndexByte(json[:end], '\\'); escape >= 0 {
		end = escape
	}
	return json[:end], json[end:]
}
