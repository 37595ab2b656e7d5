package spanfacts

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// replyMaker writes replies with awkward text, extra fields and any order of fields.
type replyMaker struct {
	*rand.Rand
	calls int
}

func (m *replyMaker) text() string {
	words := []string{"word ", "word ", "abc", `"`, `\`, "{", "}", "[", "]", ":", ",", "\n", `"text":`}
	words = words[:3+m.IntN(len(words)-2)]
	var text strings.Builder
	for range []int{0, 3, 10, 40, 200}[m.IntN(5)] {
		text.WriteString(words[m.IntN(len(words))])
	}
	return fmt.Sprintf("%q", &text)
}

func (m *replyMaker) id() string {
	m.calls++
	return fmt.Sprintf(`"call_%d"`, m.calls)
}

func (m *replyMaker) object(fields ...string) string {
	if m.IntN(4) == 0 {
		fields = append(fields, `"signature":`+m.text())
	}
	if m.IntN(3) == 0 {
		m.Shuffle(len(fields), func(i, k int) { fields[i], fields[k] = fields[k], fields[i] })
	}
	return "{" + strings.Join(fields, ",") + "}"
}

func (m *replyMaker) pick(makers ...func() string) string { return makers[m.IntN(len(makers))]() }

func (m *replyMaker) list(makers ...func() string) string {
	items := make([]string, m.IntN(4))
	for i := range items {
		items[i] = m.pick(makers...)
	}
	return "[" + strings.Join(items, ",") + "]"
}

func (m *replyMaker) arguments() string {
	return m.pick(m.text,
		func() string { return m.object(`"content":`+m.text(), `"path":`+m.text()) },
		func() string { return m.object(`"text":`+m.text(), `"rows":`+m.list(m.text, m.unknownPart)) })
}

func (m *replyMaker) unknownPart() string {
	return m.object(`"type":"mcp_use"`, `"id":`+m.id(), `"name":"z"`, `"content":`+m.text())
}

func (m *replyMaker) reply() (string, shape) {
	call := func(fields ...string) string {
		return m.object(append(fields, `"name":"a"`, `"arguments":`+m.arguments())...)
	}
	bareText := func() string { return m.object(`"text":` + m.text()) }
	finish := `"finish_reason":` + []string{`"stop"`, `"tool_calls"`}[m.IntN(2)]
	switch m.IntN(5) {
	case 0:
		calls := m.list(func() string { return m.object(`"id":`+m.id(), `"function":`+call()) })
		return "[" + m.object(`"message":`+m.object(`"content":`+m.text(), `"tool_calls":`+calls), finish) + "]", messagesShape
	case 1:
		parts := m.list(bareText, func() string { return m.object(`"function_call":` + call(`"id":`+m.id())) })
		return m.object(`"content":` + m.object(`"parts":`+parts)), vertexShape
	case 2:
		return m.list(bareText, func() string { return call(`"type":"toolUse"`, `"toolUseId":`+m.id()) }), choiceShape
	default:
		parts := m.list(m.unknownPart,
			func() string { return m.object(`"type":"text"`, `"content":`+m.text()) },
			func() string { return call(`"type":"tool_call"`, `"id":`+m.id()) })
		return "[" + m.object(`"role":"assistant"`, `"parts":`+parts, finish) + "]", messagesShape
	}
}

func TestSearchesAgreeWithAParse(t *testing.T) {
	for seed := range uint64(5000) {
		m := replyMaker{Rand: rand.New(rand.NewPCG(seed, 0))}
		reply, shape := m.reply()
		var indented bytes.Buffer
		if err := json.Indent(&indented, []byte(reply), "", "  "); err != nil {
			t.Fatal(err)
		}
		checkAgreement(t, reply, shape)
		checkAgreement(t, indented.String(), shape)
		if cut := quickRead(reply[:m.IntN(len(reply))], shape); cut.Complete() || t.Failed() {
			t.Fatalf("seed %d: a part of it is complete: %v", seed, cut.Complete())
		}
	}
}
