package spanfacts

import (
	"cmp"
	"strings"
)

// shape is the layout of a recorded reply.
type shape uint8

const (
	messagesShape shape = iota // gen_ai.output.messages
	choiceShape                // the message of a gen_ai.choice event
	callListShape              // a list of calls, as in ai.response.toolCalls
	vertexShape                // gcp.vertex.agent.llm_response
)

// readDocument walks a reply to a fixed depth. Whatever it does not recognise
// makes the list incomplete: an unknown shape is no proof of an empty list.
func (r *Requests) readDocument(doc document, shape shape) {
	switch {
	case shape == callListShape:
		r.eachOf(doc, r.readCall)
	case shape == vertexShape:
		r.readVertexResponse(doc)
	case doc.isMap():
		r.readChoice(doc)
	case shape == choiceShape:
		r.eachOf(doc, r.readPart)
	default:
		r.eachOf(doc, r.readChoice)
	}
}

func (r *Requests) eachOf(list document, read func(document)) {
	r.incomplete = r.incomplete || !list.isList()
	list.eachItem(read)
}

// readChoice reads a message, bare or wrapped as an OpenAI choice.
func (r *Requests) readChoice(choice document) {
	known := false
	choice.eachField(func(key string, value document) {
		if key == "message" || key == "delta" {
			value.eachField(func(key string, value document) { known = r.readMessageField(key, value) || known })
		} else {
			known = r.readMessageField(key, value) || known
		}
	})
	r.incomplete = r.incomplete || !known
}

// readMessageField reports whether the field is one that holds a message's body.
func (r *Requests) readMessageField(key string, value document) bool {
	switch key {
	case "parts":
		r.eachOf(value, r.readPart)
		return true
	case "tool_calls":
		if !value.isNull() {
			r.eachOf(value, r.readCall)
		}
		return true
	case "content":
		r.incomplete = r.incomplete || value.isMap()
		value.eachItem(r.readPart)
		return true
	case "finish_reason":
		r.noteFinishReason(value.text())
	case "role", "index":
	default:
		r.incomplete = r.incomplete || mentionsTool(key) && (value.isList() || value.isMap())
	}
	return false
}

func (r *Requests) readPart(part document) {
	var call callFields
	var kind string
	known := false
	part.eachField(func(key string, value document) {
		switch key {
		case "type":
			kind, known = value.text(), true
		case "function_call", "functionCall", "toolUse":
			if known = true; !value.isNull() {
				r.readCall(value)
			}
		case "text", "thought", "reasoningContent":
			known = true
		default:
			call.read(key, value)
		}
	})
	switch {
	case kind == "tool_call", kind == "toolUse":
		r.add(call.ID, call.Name)
	case kind == "server_tool_call":
		r.add(call.ID, "") // its id joins, but it is no request that a local tool could answer
	case kind == "text", strings.HasSuffix(kind, "tool_call_response"):
	case !known, mentionsTool(kind), call.Name != "":
		// Perhaps a request: its id is the model's, but the layout is not ours.
		r.incomplete = true
		if call.ID != "" {
			r.add(call.ID, call.Name)
		}
	}
}

func (r *Requests) readCall(doc document) {
	var call callFields
	doc.eachField(call.read)
	if call == (callFields{}) {
		r.incomplete = true
		return
	}
	r.add(call.ID, call.Name)
}

func (r *Requests) readVertexResponse(response document) {
	known := false
	response.eachField(func(key string, content document) {
		if key == "content" {
			known = true
			r.readChoice(content)
		}
	})
	r.incomplete = r.incomplete || !known
}

// callFields gathers a request from the fields of one object.
type callFields Request

func (c *callFields) read(key string, value document) {
	switch key {
	case "toolCallId", "toolUseId", "call_id":
		c.ID = value.text()
	case "id": // beside one of those, it is the id of the item
		c.ID = cmp.Or(c.ID, value.text())
	case "name", "toolName":
		c.Name = value.text()
	case "function":
		value.eachField(func(key string, value document) {
			if key == "name" {
				c.Name = value.text()
			}
		})
	}
}
