package spanfacts

import (
	"fmt"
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
	{messagesShape, `[{"role":"assistant","parts":[{"type":"text","content":%q},{"type":"tool_call","id":"call_1","name":"a","arguments":{"q":[{"type":"tool_call","id":"x","name":"c"}]}},{"type":"tool_call","id":"call_2","name":"b"}],"finish_reason":"tool_call"}]`},
	{messagesShape, `[{"role": "assistant", "parts": [{"type": "tool_call", "id": "call_1", "name": "a", "arguments": "}"}, {"type": "tool_call", "id": "call_2", "name": "b"}, {"type": "text", "content": %q}]}]`},
	{messagesShape, `[{"role":"assistant","parts":[{"type":"tool_call","id":"call\u005f1","name":"a"},{"type":"text","content":%q},{"type":"tool_call","id":"call_2","name":"b"}]}]`},
	{messagesShape, "[\n {\n  \"parts\": [\n   {\n    \"content\": %q,\n    \"type\": \"text\"\n   },\n   {\n    \"type\": \"tool_call\", \"id\": \"call_1\", \"name\": \"a\"\n   },\n   {\n    \"type\": \"tool_call\", \"id\": \"call_2\", \"name\": \"b\"\n   }\n  ]\n }\n]\n"},
	{messagesShape, `[{"role":"assistant","parts":[{"type":"text","content":%q},{"type":"tool_call","id":"call_1","name":"a","arguments":{"id":"x","kind":"function","q":[{"k":1}]}},{"type":"tool_call","name":"b","id":"call_2"}],"finish_reason":"tool_call"}]`},
	{messagesShape, `[{"role": "assistant", "parts": [{"type": "tool_call", "id": "call_1", "name": "a"}, {"type": "text", "content": %q}, {"id": "call_2", "name": "b", "type": "tool_call"}]}]`},
	{messagesShape, `[{"message":{"role":"assistant","content":%q,"tool_calls":[{"id":"call_1","type":"function","function":{"name":"a"}},{"id":"call_2","type":"function","function":{"name":"b"}}]}}]`},
	{choiceShape, `[{"text":%q},{"type":"toolUse","name":"a","toolUseId":"call_1","input":{"q":[{"k":1}]}},{"type":"toolUse","name":"b","toolUseId":"call_2"}]`},
	{callListShape, `[{"toolCallId":"call_1","toolName":"a","input":{"text":%q,"q":[{"k":1}]}},{"toolCallId":"call_2","toolName":"b"}]`},
	{vertexShape, `{"content":{"parts":[{"text":%q},{"function_call":{"id":"call_1","args":{"q":"}","toolCallId":"x"},"name":"a"}},{"function_call":{"id":"call_2","name":"b"}}]}}`},
}

var proses = []string{"", "Mild.", strings.Repeat(`Use the "tool_call" {x}. `, 100), strings.Repeat(`{"id":"x"} \`, 40), strings.Repeat(`"a" `, 99) + "{"}

func quickRead(json string, shape shape) (r Requests) {
	value := attribute.StringValue(json)
	r.readReply(&value, shape)
	return r
}

// checkAgreement fails if the searches read valid JSON otherwise than a whole parse does.
func checkAgreement(t *testing.T, json string, shape shape) {
	t.Helper()
	doc, valid := parseDocument(json)
	if !valid {
		t.Fatalf("not JSON: %s", json)
	}
	quick, parsed := quickRead(json, shape), Requests{recorded: true}
	parsed.readDocument(doc, shape)
	if diff := cmp.Diff(parsed.Calls, quick.Calls); diff != "" || quick.Complete() != parsed.Complete() {
		t.Errorf("complete is %v after a search and %v after a parse of %s\n%s", quick.Complete(), parsed.Complete(), json, diff)
	}
}

func TestEveryLayoutGivesItsRequests(t *testing.T) {
	for _, template := range templates {
		for _, prose := range proses {
			json := fmt.Sprintf(template.json, prose)
			got := quickRead(json, template.shape)
			if diff := cmp.Diff([]Request{{"call_1", "a"}, {"call_2", "b"}}, got.Calls); diff != "" || !got.Complete() {
				t.Errorf("complete is %v for %s\n%s", got.Complete(), json, diff)
			}
		}
	}
}

func TestProseIsNotParsed(t *testing.T) {
	for _, template := range templates {
		if short, ok := withoutProse(fmt.Sprintf(template.json, proses[2])); !ok || len(short) != len(strings.TrimSpace(template.json)) {
			t.Errorf("prose is left in %s: %s", template.json, short)
		}
	}
	for i, s := range []*spelling{&compact, &spaced} {
		if json := fmt.Sprintf(templates[i].json, proses[2]); !new(Requests).readSpelled(json, s) {
			t.Errorf("it needs a parse: %s", json)
		}
	}
}

func TestARequestOfAnUnknownShapeIsNotPassedOver(t *testing.T) {
	const json = `[{"role":"assistant","parts":[{"type":"text","content":%[1]q},{"type":"mcp_use","id":"call_0","name":"z"},` +
		`{"type":"text","content":%[1]q},{"type":"tool_call","id":"call_1","name":"a"}]}]`
	for _, prose := range proses {
		got := quickRead(fmt.Sprintf(json, prose), messagesShape)
		if diff := cmp.Diff([]Request{{"call_0", "z"}, {"call_1", "a"}}, got.Calls); diff != "" || got.Complete() {
			t.Errorf("complete is %v\n%s", got.Complete(), diff)
		}
	}
}

func TestNoCutReadsAsComplete(t *testing.T) {
	for _, template := range templates {
		json := strings.TrimSpace(fmt.Sprintf(template.json, strings.Repeat(`Try [{"a":"b"}]}] here. `, 20)))
		for length := range len(json) {
			if got := quickRead(json[:length], template.shape); got.Complete() {
				t.Errorf("it reads as complete: %s", json[:length])
			}
		}
	}
}

// FuzzProse checks that no text in a reply can pass for its structure.
func FuzzProse(f *testing.F) {
	for i := range templates {
		f.Add(`{"type":"tool_call","id":"x"} "}]}] \`, uint8(9), uint8(i))
	}
	f.Fuzz(func(t *testing.T, prose string, repeats, which uint8) {
		template := templates[int(which)%len(templates)]
		quoted := attribute.StringSliceValue([]string{strings.Repeat(prose, int(repeats))}).String()
		checkAgreement(t, strings.Replace(template.json, "%q", quoted[1:len(quoted)-1], 1), template.shape)
	})
}

// FuzzReply checks that any bytes can be read, and that searching JSON invents no request.
func FuzzReply(f *testing.F) {
	for _, template := range templates {
		f.Add(fmt.Sprintf(template.json, strings.Repeat(`"prose" `, 50)), uint8(template.shape))
	}
	f.Fuzz(func(t *testing.T, json string, which uint8) {
		quick := quickRead(json, shape(which%4))
		if len(quick.Calls) > strings.Count(json, "{") {
			t.Errorf("it reads %v from %s", quick.Calls, json)
		}
		if doc, valid := parseDocument(json); valid {
			var parsed Requests
			parsed.readDocument(doc, shape(which%4))
			if diff := cmp.Diff(parsed.Calls, quick.Calls); diff != "" {
				t.Errorf("in %s\n%s", json, diff)
			}
		}
	})
}
