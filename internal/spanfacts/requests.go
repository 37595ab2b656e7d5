package spanfacts

import (
	"strings"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// maxIDBytes is the longest tool-call id or tool name that is kept.
const maxIDBytes = 1024

// Request is one tool call that a model asked for. Either field may be empty.
type Request struct{ ID, Name string }

// Requests is what a model span records of the tool calls that it asked for.
type Requests struct {
	Calls []Request

	recorded, incomplete bool
	wantsTools           bool // the finish reason says that there are calls
}

// Complete reports whether the span lists every call.
func (r *Requests) Complete() bool {
	unlisted := r.wantsTools && len(r.Calls) == 0
	return r.recorded && !r.incomplete && !unlisted
}

// WantsTools reports whether the reply is known to ask for any.
func (r *Requests) WantsTools() bool { return r.wantsTools || len(r.Calls) > 0 }

// read goes by the finish reason only beside a reply, unless the caller needs it.
func (r *Requests) read(t *Table, s *Source, events []sdktrace.Event, needsFinishReason bool) {
	var ids, names []string
	var finishReasons *attribute.Value
	hasIDs := false
	flat := make([]*attribute.KeyValue, 0, 8)
	for i := range s.replies {
		kv := &s.replies[i]
		switch t.replyMeaning(string(kv.Key), s.Scope) {
		case messagesReply:
			r.readReply(&kv.Value, messagesShape)
		case callListReply:
			r.readReply(&kv.Value, callListShape)
		case vertexReply:
			r.readReply(&kv.Value, vertexShape)
		case flatReply:
			r.recorded = true
			if key := string(kv.Key); strings.Contains(key, "_call") {
				flat = append(flat, kv)
			} else if strings.HasSuffix(key, ".finish_reason") {
				r.noteFinishReason(text(&kv.Value))
			}
		case ToolID:
			r.readJoined(text(&kv.Value), t, s)
		case recordedIDs:
			ids, hasIDs = Strings(&kv.Value), true
		case recordedNames:
			names = Strings(&kv.Value)
		case finishReason:
			finishReasons = &kv.Value
		}
	}
	if len(flat) > 0 {
		r.readFlat(flat)
	}
	r.readEvents(events)
	if len(r.Calls) == 0 && (r.recorded || needsFinishReason) && finishReasons != nil {
		r.noteFinishReason(text(finishReasons) + strings.Join(Strings(finishReasons), " "))
	}
	r.incomplete = r.incomplete || s.Dropped
	if r.recorded && isTruncated(s.Attributes) {
		*r = Requests{} // rewritten content is no evidence either way
	}
	for i, call := range r.Calls { // copies, so as not to keep the reply alive
		both := call.ID + " " + call.Name
		r.Calls[i] = Request{both[:len(call.ID)], both[len(call.ID)+1:]}
	}

	if hasIDs && len(ids) == len(names) {
		// RecordToolCalls is the application's own word, whatever else was cut.
		*r = Requests{Calls: r.Calls, recorded: true}
		for i, id := range ids {
			r.add(id, names[i])
		}
	}
}

func (t *Table) replyMeaning(key string, scope Scope) Meaning {
	found := t.lookup(key)
	for i := range found {
		if b := &found[i]; (b.meaning >= messagesReply || b.meaning == ToolID) && b.emitter.appliesTo(scope) {
			return b.meaning
		}
	}
	return Unread
}

// BareID returns a tool-call id without the thought signature that some gateways
// append to it.
func BareID(id string) string {
	id, _, _ = strings.Cut(id, "__thought__")
	return id
}

func (r *Requests) add(id, name string) {
	if id = BareID(id); len(id) > maxIDBytes || len(name) > maxIDBytes {
		r.incomplete = true
		return
	}
	r.Calls = append(r.Calls, Request{id, name})
}

func isTruncated(attrs []attribute.KeyValue) bool {
	for i := range attrs {
		if isTruncationMark(string(attrs[i].Key)) && isTrue(&attrs[i].Value) {
			return true
		}
	}
	return false
}

func (r *Requests) readReply(v *attribute.Value, shape shape) {
	r.recorded = true
	if json := v.AsString(); v.Type() == attribute.STRING && len(json) <= maxDocumentBytes {
		before := *r
		if shape == messagesShape && (r.readSpelled(json, &compact) || r.readSpelled(json, &spaced)) {
			return
		}
		clear(r.Calls[len(before.Calls):])
		*r = before
		if short, ok := withoutProse(json); ok {
			r.readDocument(document{json: short}, shape)
			return
		}
	}
	if doc, ok := documentOf(v); ok {
		r.readDocument(doc, shape)
	} else {
		r.incomplete = true
	}
}

func (r *Requests) noteFinishReason(reason string) {
	r.wantsTools = r.wantsTools || mentionsTool(reason)
}

func (r *Requests) readEvents(events []sdktrace.Event) {
	for i := range events {
		event := &events[i]
		if !ReadsEvent(event.Name) {
			continue
		}
		found := false
		for k := range event.Attributes {
			kv := &event.Attributes[k]
			switch {
			case kv.Key == outputMessages:
				r.readReply(&kv.Value, messagesShape)
				found = true
			case kv.Key == "message" && event.Name == choiceEvent:
				r.readReply(&kv.Value, choiceShape)
				found = true
			case kv.Key == "tool_calls" && event.Name == choiceEvent:
				r.readListedCalls(&kv.Value)
				found = true
			}
		}
		r.incomplete = r.incomplete || event.DroppedAttributeCount > 0 || !found && event.Name == choiceEvent
	}
}

// readListedCalls reads a list of which each item is a call as JSON text.
func (r *Requests) readListedCalls(v *attribute.Value) {
	if v.Type() == attribute.STRING {
		r.readReply(v, callListShape)
		return
	}
	list := attribute.StringValue("[" + strings.Join(Strings(v), ",") + "]")
	r.readReply(&list, callListShape)
	r.incomplete = r.incomplete || len(r.Calls) == 0
}

// readJoined reads OpenLIT's comma-joined ids, and the names that go with them.
func (r *Requests) readJoined(ids string, t *Table, s *Source) {
	if ids == "" {
		return
	}
	r.recorded = true
	var names []string
	for i := range s.Attributes {
		if kv := &s.Attributes[i]; t.MeaningOf(string(kv.Key), s.Scope) == toolName {
			names = strings.Split(text(&kv.Value), ",")
		}
	}
	for i, id := range strings.Split(ids, ",") {
		name := ""
		if i < len(names) {
			name = strings.TrimSpace(names[i])
		}
		r.add(strings.TrimSpace(id), name)
	}
}

// readFlat reads calls that are spread over keys such as
// gen_ai.completion.0.tool_calls.1.id and its sibling .name.
func (r *Requests) readFlat(attrs []*attribute.KeyValue) {
	const marker = ".tool_calls."
	calls := make([]Request, 0, 4)
	position := map[string]int{}
	for _, kv := range attrs {
		key := string(kv.Key)
		_, rest, ok := strings.Cut(key, marker)
		_, field, numbered := strings.Cut(rest, ".")
		if !ok || !numbered {
			r.incomplete = true
			continue
		}
		call := key[:len(key)-len(field)]
		i, seen := position[call]
		if !seen {
			i, position[call] = len(calls), len(calls)
			calls = append(calls, Request{})
		}
		switch field {
		case "id", "tool_call.id":
			calls[i].ID = text(&kv.Value)
		case "name", "function.name", "tool_call.function.name":
			calls[i].Name = text(&kv.Value)
		}
	}
	for _, call := range calls {
		// Some that write this layout leave out an id which the model gave.
		r.incomplete = r.incomplete || call.ID == ""
		r.add(call.ID, call.Name)
	}
}

func mentionsTool(word string) bool {
	word = strings.ToLower(word)
	return strings.Contains(word, "tool") || strings.Contains(word, "function")
}
