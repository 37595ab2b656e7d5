package pdataspan_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/collector/genaiguardprocessor/pdataspan"
)

func newSpan(id, parent byte, operation string) ptrace.Span {
	s := ptrace.NewSpan()
	s.SetTraceID(pcommon.TraceID{9})
	s.SetSpanID(pcommon.SpanID{id})
	s.SetParentSpanID(pcommon.SpanID{parent})
	s.SetName(operation)
	s.SetStartTimestamp(1)
	s.SetEndTimestamp(2)
	s.Attributes().PutStr("gen_ai.input.messages", "a prompt")
	s.Attributes().PutInt("gen_ai.usage.input_tokens", 100)
	s.Attributes().PutStr("gen_ai.operation.name", operation)
	return s
}

func TestSpanHasWhatTheGuardReads(t *testing.T) {
	s := newSpan(2, 1, "chat")
	s.SetFlags(0x301)
	s.Status().SetCode(ptrace.StatusCodeError)
	s.SetDroppedEventsCount(1)
	s.Attributes().PutEmptySlice("gen_ai.output.messages").AppendEmpty().SetEmptyMap().PutStr("role", "assistant")
	s.Events().AppendEmpty().SetName("exception")
	choice := s.Events().AppendEmpty()
	choice.SetName("gen_ai.choice")
	choice.SetDroppedAttributesCount(3)
	choice.Attributes().PutStr("message", "[]")

	want := genaiguard.Span{
		TraceID: trace.TraceID{9}, SpanID: trace.SpanID{2}, ParentID: trace.SpanID{1},
		RemoteParent: true, Failed: true, Dropped: true,
		Name: "chat", Scope: "library", Start: time.Unix(0, 1), End: time.Unix(0, 2),
		Attributes: []attribute.KeyValue{
			attribute.Int("gen_ai.usage.input_tokens", 100),
			attribute.String("gen_ai.operation.name", "chat"),
			attribute.Slice("gen_ai.output.messages", attribute.MapValue(attribute.String("role", "assistant"))),
		},
		Events: []sdktrace.Event{{
			Name: "gen_ai.choice", Time: time.Unix(0, 0), DroppedAttributeCount: 3,
			Attributes: []attribute.KeyValue{attribute.String("message", "[]")},
		}},
	}
	var c pdataspan.Converter
	c.Span(s, "the buffers are reused")
	options := cmp.Options{cmpopts.EquateComparable(attribute.Value{}), cmpopts.IgnoreUnexported(genaiguard.Span{})}
	if diff := cmp.Diff(want, c.Span(s, "library"), options); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestApplyMovesValuesOfEveryTypeAndLeavesTheRest(t *testing.T) {
	addDetails := func(to pcommon.Map, prefix string) {
		to.PutStr(prefix+"text", "x")
		to.PutDouble(prefix+"double", 1.5)
		to.PutBool(prefix+"bool", true)
		to.PutEmptyBytes(prefix+"bytes").Append(1, 2)
		to.PutEmpty(prefix + "empty")
		to.PutEmptyMap(prefix + "map").PutEmptySlice("list").AppendEmpty().SetInt(7)
	}
	parent := newSpan(1, 7, "invoke_agent")
	addDetails(parent.Attributes(), "gen_ai.usage.")
	addDetails(parent.Attributes(), "other.")

	want := newSpan(1, 7, "invoke_agent").Attributes()
	want.Remove("gen_ai.usage.input_tokens")
	want.PutInt("app.aggregate.usage.input_tokens", 100)
	want.PutEmptySlice("genaiguard.violations").AppendEmpty().SetStr("usage_double_counted")
	addDetails(want, "app.aggregate.usage.")
	addDetails(want, "other.")

	var c, other pdataspan.Converter
	report := genaiguard.Audit([]genaiguard.Span{other.Span(newSpan(2, 1, "chat"), ""), c.Span(parent, "")})
	for _, edit := range report.Edits {
		if edit.SpanID == trace.SpanID(parent.SpanID()) {
			c.Apply(edit, parent)
		}
	}
	if diff := cmp.Diff(want.AsRaw(), parent.Attributes().AsRaw()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
