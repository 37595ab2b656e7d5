package spanfacts

import (
	"strings"

	"go.opentelemetry.io/otel/attribute"
)

const (
	// maxUnparsedBytes is the largest reply whose parse is put off.
	maxUnparsedBytes = 64 << 10
	// maxIDBytes is the longest tool-call id or tool name that is kept.
	maxIDBytes = 1024
)

// Request is one tool call that a model asked for. Either field may be empty.
type Request struct{ ID, Name string }

// Requests is what a model span records of the tool calls that it asked for.
type Requests struct {
	Calls []Request
	// Unparsed may hold further calls.
	Unparsed Reply

	recorded, incomplete bool
	wantsTools           bool // the finish reason says that there are calls
}

// Complete reports whether the span lists every call. Until Parse, true means
// only that nothing so far says otherwise.
func (r *Requests) Complete() bool {
	unlisted := r.wantsTools && len(r.Calls) == 0 && r.Unparsed.IsZero()
	return r.recorded && !r.incomplete && !unlisted
}

// Parse moves the calls in Unparsed to Calls.
func (r *Requests) Parse() {
	if reply := r.Unparsed; !reply.IsZero() {
		r.Unparsed = Reply{}
		r.readReply(attribute.StringValue(reply.json), reply.shape)
	}
}

func (r *Requests) read(s *Source) {
	var ids, names []string
	var flat []attribute.KeyValue
	truncated := false
	for i := range s.Attributes {
		kv := &s.Attributes[i]
		switch m, _ := classify(string(kv.Key)); m {
		case messagesReply:
			r.noteReply(kv.Value, messagesShape)
		case vercelReply:
			r.noteReply(kv.Value, vercelShape)
		case vertexReply:
			r.noteReply(kv.Value, vertexShape)
		case flatReply:
			r.recorded = true
			if key := string(kv.Key); strings.Contains(key, "_call") {
				flat = append(flat, *kv)
			} else if strings.HasSuffix(key, ".finish_reason") {
				r.noteFinishReason(text(kv.Value))
			}
		case toolID:
			r.readJoined(text(kv.Value), s.Attributes)
		case recordedIDs:
			ids = append([]string{}, Strings(kv.Value)...)
		case recordedNames:
			names = Strings(kv.Value)
		case truncationMark:
			truncated = truncated || isTrue(kv.Value)
		}
	}
	r.readFlat(flat)
	r.readEvents(s)
	if len(r.Calls) == 0 && r.recorded && r.Unparsed.IsZero() {
		r.readFinishReasons(s.Attributes)
	}
	r.incomplete = r.incomplete || s.Dropped
	if truncated {
		*r = Requests{} // rewritten content is no evidence either way
	}

	if ids != nil && len(ids) == len(names) {
		// RecordToolCalls is the application's own word, whatever else was cut.
		*r = Requests{Calls: r.Calls, recorded: true}
		for i, id := range ids {
			r.add(id, names[i])
		}
	}
}

func (r *Requests) add(id, name string) {
	if len(id) > maxIDBytes || len(name) > maxIDBytes {
		r.incomplete = true
		return
	}
	// One copy for both, so that neither keeps the whole reply alive.
	both := strings.Join([]string{id, name}, " ")
	r.Calls = append(r.Calls, Request{both[:len(id)], both[len(id)+1:]})
}

func (r *Requests) noteReply(v attribute.Value, shape shape) {
	r.recorded = true
	reply := Reply{v.AsString(), shape}
	if v.Type() == attribute.STRING && reply.Len() <= maxUnparsedBytes && r.Unparsed.IsZero() && reply.looksWhole() {
		if !reply.isOnlyText() {
			r.Unparsed = reply
		}
		return
	}
	r.readReply(v, shape)
}

func (r *Requests) noteFinishReason(reason string) {
	r.wantsTools = r.wantsTools || mentionsTool(reason)
}

func (r *Requests) readFinishReasons(attrs []attribute.KeyValue) {
	for _, kv := range attrs {
		if m, _ := classify(string(kv.Key)); m == finishReason {
			r.noteFinishReason(text(kv.Value) + strings.Join(Strings(kv.Value), " "))
		}
	}
}

func (r *Requests) readEvents(s *Source) {
	for i := range s.Events {
		event := &s.Events[i]
		if !ReadsEvent(event.Name) {
			continue
		}
		found := false
		for _, kv := range event.Attributes {
			switch {
			case kv.Key == outputMessages:
				r.noteReply(kv.Value, messagesShape)
				found = true
			case kv.Key == "message" && event.Name == choiceEvent:
				r.noteReply(kv.Value, choiceShape)
				found = true
			}
		}
		r.incomplete = r.incomplete || event.DroppedAttributeCount > 0 || !found && event.Name == choiceEvent
	}
}

// readJoined reads OpenLIT's comma-joined ids, and the names that go with them.
func (r *Requests) readJoined(ids string, attrs []attribute.KeyValue) {
	if ids == "" {
		return
	}
	r.recorded = true
	var names []string
	for _, kv := range attrs {
		if m, _ := classify(string(kv.Key)); m == toolName {
			names = strings.Split(text(kv.Value), ",")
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
func (r *Requests) readFlat(attrs []attribute.KeyValue) {
	if len(attrs) == 0 {
		return
	}
	const marker = ".tool_calls."
	var calls []Request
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
			calls[i].ID = text(kv.Value)
		case "name", "function.name", "tool_call.function.name":
			calls[i].Name = text(kv.Value)
		}
	}
	for _, call := range calls {
		r.add(call.ID, call.Name)
	}
}

func mentionsTool(word string) bool {
	word = strings.ToLower(word)
	return strings.Contains(word, "tool") || strings.Contains(word, "function")
}
