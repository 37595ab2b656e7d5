package spanfacts

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel/attribute"
)

// Each template takes prose, and lists the requests call_1 and call_2.
var templates = []struct {
	shape shape
	json  string
}{
	{messagesShape, `[{"role":"assistant","parts":[{"type":"text","content":%q},{"type":"tool_call","id":"call_1","name":"a","arguments":{"id":"x","kind":"function","q":[{"k":1}]}},{"type":"tool_call","name":"b","id":"call_2"}],"finish_reason":"tool_call"}]`},
	{messagesShape, `[{"role": "assistant", "parts": [{"type": "tool_call", "id": "call_1", "name": "a"}, {"type": "text", "content": %q}, {"id": "call_2", "name": "b", "type": "tool_call"}]}]`},
	{messagesShape, `[{"message":{"role":"assistant","content":%q,"tool_calls":[{"id":"call_1","type":"function","function":{"name":"a"}},{"id":"call_2","type":"function","function":{"name":"b"}}]}}]`},
	{choiceShape, `[{"text":%q},{"type":"toolUse","name":"a","toolUseId":"call_1","input":{"q":[{"k":1}]}},{"type":"toolUse","name":"b","toolUseId":"call_2"}]`},
	{vercelShape, `[{"toolCallId":"call_1","toolName":"a","input":{"text":%q,"q":[{"k":1}]}},{"toolCallId":"call_2","toolName":"b"}]`},
	{vertexShape, `{"content":{"parts":[{"text":%q},{"function_call":{"id":"call_1","args":{"q":"}","toolCallId":"x"},"name":"a"}},{"function_call":{"id":"call_2","name":"b"}}]}}`},
}

func requestsOf(json string, shape shape) (skimmed, parsed Requests) {
	skimmed.noteReply(attribute.StringValue(json), shape)
	parsed.recorded = true
	parsed.readReply(attribute.StringValue(json), shape)
	return skimmed, parsed
}

// checkAgreement fails if searching claims anything that parsing does not.
func checkAgreement(t *testing.T, json string, shape shape) {
	t.Helper()
	skimmed, parsed := requestsOf(json, shape)
	if reply := skimmed.Unparsed; !reply.IsZero() {
		if reply.Count() < len(parsed.Calls) {
			t.Errorf("it counts %d of %d requests in %s", reply.Count(), len(parsed.Calls), json)
		}
		if reply.Issues("x") || reply.Issues("call_") {
			t.Errorf("it finds an id that was not issued in %s", json)
		}
	}
	skimmed.Parse()
	if diff := cmp.Diff(parsed.Calls, skimmed.Calls); diff != "" || skimmed.Complete() != parsed.Complete() {
		t.Errorf("complete is %v after a search and %v after a parse of %s\n%s", skimmed.Complete(), parsed.Complete(), json, diff)
	}
}

func TestTheUsualRepliesNeedNoParse(t *testing.T) {
	for _, template := range templates {
		for _, prose := range []string{"", strings.Repeat(`Use the "tool_call" {x}. `, 100)} {
			json := fmt.Sprintf(template.json, prose)
			skimmed, _ := requestsOf(json, template.shape)
			if reply := skimmed.Unparsed; reply.IsZero() || !reply.Issues("call_1") || !reply.Issues("call_2") {
				t.Errorf("a search does not find both ids in %s", json)
			}
			checkAgreement(t, json, template.shape)
		}
	}
}

func TestNoCutReadsAsComplete(t *testing.T) {
	texts := append(slices.Clone(templates[:1]), templates...)
	texts[0].json = `[{"role":"assistant","parts":[{"type":"text","content":%q}],"finish_reason":"stop"}]`
	for _, template := range texts {
		json := fmt.Sprintf(template.json, `Try [{"a":"b"}]}] here.`)
		for length := range len(json) {
			skimmed, _ := requestsOf(json[:length], template.shape)
			// Once the requests that a search counts are answered, no parse follows.
			if reply := skimmed.Unparsed; !reply.IsZero() && reply.Count() == 1 && reply.Issues("call_1") {
				t.Errorf("the second request would be taken for unasked in %s", json[:length])
			}
			if skimmed.Parse(); skimmed.Complete() {
				t.Errorf("it reads as complete: %s", json[:length])
			}
		}
	}
}

// FuzzProse checks that no text in a reply can pass for its structure.
func FuzzProse(f *testing.F) {
	for i := range templates {
		f.Add(`{"type":"tool_call","id":"x"} "}]}] \`, uint8(i))
	}
	f.Fuzz(func(t *testing.T, prose string, which uint8) {
		template := templates[int(which)%len(templates)]
		quoted := attribute.StringSliceValue([]string{prose}).String()
		checkAgreement(t, strings.Replace(template.json, "%q", quoted[1:len(quoted)-1], 1), template.shape)
	})
}

// FuzzReply checks that any bytes can be read, and invent no id.
func FuzzReply(f *testing.F) {
	for _, template := range templates {
		f.Add(fmt.Sprintf(template.json, strings.Repeat("prose ", 50)), "call_1", uint8(template.shape))
	}
	f.Fuzz(func(t *testing.T, json, id string, which uint8) {
		skimmed, _ := requestsOf(json, shape(which%4))
		if reply := skimmed.Unparsed; !reply.IsZero() && id != "" && reply.Count() >= 0 && reply.Issues(id) && !strings.Contains(json, `"`+id+`"`) {
			t.Errorf("it finds %q in %s", id, json)
		}
		if skimmed.Parse(); !skimmed.Unparsed.IsZero() || len(skimmed.Calls) > strings.Count(json, "{") {
			t.Errorf("it reads %v from %s", skimmed.Calls, json)
		}
	})
}
