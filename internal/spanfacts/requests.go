package spanfacts

import (
	"strings"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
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
	vouched              bool // by RecordToolCalls
	wantsTools           bool // the finish reason says that there are calls
}

// Complete reports whether the span lists every call. Until Parse, true means
// only that nothing so far says otherwise.
func (r *Requests) Complete() bool {
	unlisted := r.wantsTools && len(r.Calls) == 0 && r.Unparsed.IsZero()
	return r.recorded && !r.incomplete && !unlisted
}

// NoteDropped says that the span lost attributes or events to a limit.
func (r *Requests) NoteDropped() { r.incomplete = r.incomplete || !r.vouched }

// Parse moves the calls in Unparsed to Calls.
func (r *Requests) Parse() {
	if reply := r.Unparsed; !reply.IsZero() {
		r.Unparsed = Reply{}
		r.readReply(attribute.StringValue(reply.abridged()), reply.shape)
	}
}

func (r *Requests) read(attrs []attribute.KeyValue, events []sdktrace.Event) {
	var ids, names []string
	var flat []attribute.KeyValue
	truncated := false
	for i := range attrs {
		kv := &attrs[i]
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
			r.readJoined(text(kv.Value), attrs)
		case recordedIDs:
			ids = append([]string{}, Strings(kv.Value)...)
		case recordedNames:
			names = Strings(kv.Value)
		default:
			truncated = truncated || isTruncationMark(string(kv.Key)) && isTrue(kv.Value)
		}
	}
	if len(flat) > 0 {
		r.readFlat(flat)
	}
	r.readEvents(events)
	if len(r.Calls) == 0 && r.recorded && r.Unparsed.IsZero() {
		r.readFinishReasons(attrs)
	}
	if truncated {
		*r = Requests{} // rewritten content is no evidence either way
	}

	if ids != nil && len(ids) == len(names) {
		// RecordToolCalls is the application's own word, whatever else was cut.
		*r = Requests{Calls: r.Calls, recorded: true, vouched: true}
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
	if json := v.AsString(); v.Type() == attribute.STRING && len(json) <= maxUnparsedBytes && json != "" && r.Unparsed.IsZero() {
		if reply, ok := skim(json, shape); ok {
			r.Unparsed = reply
			return
		}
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

func (r *Requests) readEvents(events []sdktrace.Event) {
	for i := range events {
		event := &events[i]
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
