package spanrow

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// view is a span in few words. An attribute is key=Type(value).
type view struct {
	Name, IDs, Times, Kind, Status, Scope string
	Resource, Attributes, Events, Links   []string
}

func listed(attributes pcommon.Map) (list []string) {
	for key, v := range attributes.All() {
		list = append(list, fmt.Sprintf("%s=%v(%s)", key, v.Type(), v.AsString()))
	}
	return list
}

func clock(t pcommon.Timestamp) string { return t.AsTime().Format(time.RFC3339Nano) }

func viewOf(resource ptrace.ResourceSpans) view {
	scope := resource.ScopeSpans().At(0)
	span := scope.Spans().At(0)
	v := view{
		Name: span.Name(), IDs: fmt.Sprint(span.TraceID(), " ", span.SpanID(), " ", span.ParentSpanID()),
		Times: clock(span.StartTimestamp()) + " " + clock(span.EndTimestamp()), Kind: span.Kind().String(),
		Status:   strings.TrimSpace(span.Status().Code().String() + " " + span.Status().Message()),
		Scope:    strings.TrimSpace(scope.Scope().Name() + " " + scope.Scope().Version()),
		Resource: listed(resource.Resource().Attributes()), Attributes: listed(span.Attributes()),
	}
	for _, e := range span.Events().All() {
		v.Events = append(v.Events, fmt.Sprint(e.Name(), " ", clock(e.Timestamp()), " ", listed(e.Attributes())))
	}
	for _, l := range span.Links().All() {
		v.Links = append(v.Links, fmt.Sprint(l.TraceID(), " ", l.SpanID(), " ", listed(l.Attributes())))
	}
	return v
}

func rowOf(t *testing.T, text string) *Row {
	t.Helper()
	text = strings.NewReplacer("$TRACE", traceID, "$SPAN", spanID, "$PARENT", parentID).Replace(text)
	if !gjson.Valid(text) {
		t.Fatalf("the fixture is not JSON: %s", text)
	}
	var row Row
	for name, v := range entries(gjson.Parse(text)) {
		row.Add(name, jsontext.Value(v.Raw))
	}
	return &row
}

func read(t *testing.T, text string) (views []view) {
	t.Helper()
	traces, known, err := rowOf(t, text).Traces()
	if !known || err != nil {
		t.Fatalf("known is %v, error %v", known, err)
	}
	for _, resource := range traces.ResourceSpans().All() {
		views = append(views, viewOf(resource))
	}
	return views
}

const (
	traceID  = "0102030405060708090a0b0c0d0e0f10"
	spanID   = "0000000000000002"
	parentID = "0000000000000001"
	ids      = traceID + " " + spanID + " " + parentID
	start    = "2026-01-01T00:00:00.5Z"
	times    = start + " 2026-01-01T00:00:02Z"
)

var (
	service = []string{"service.name=Str(app)"}
	events  = []string{"retry 2026-01-01T00:00:01Z [n=Int(1)]"}
	links   = []string{traceID + " " + parentID + " [n=Int(1)]"}
)

func TestEachLayoutMapsToItsSpan(t *testing.T) {
	const goFields = `"Name":"chat","SpanContext":{"TraceID":"$TRACE","SpanID":"$SPAN"},"Parent":{"SpanID":"$PARENT"},"SpanKind":3,
		"StartTime":"2026-01-01T01:00:00.5+01:00","EndTime":"2026-01-01T00:00:02Z","Status":{"Code":"Error","Description":"late"},
		"InstrumentationScope":{"Name":"lib","Version":"1"}`
	const clickHouseFields = `"TraceId":"$TRACE","SpanId":"$SPAN","ParentSpanId":"$PARENT","SpanName":"chat","ServiceName":"app",
		"ScopeName":"lib","ScopeVersion":"1","StatusMessage":"late","Events.Name":["retry"],"Events.Attributes":[{"n":1}]`
	const phoenixFields = `"name":"chat","span_kind":"LLM","parent_id":"$PARENT","status_code":"ERROR","status_message":"late",
		"events":[{"name":"retry","timestamp":"2026-01-01T00:00:01+00:00","attributes":{"n":1}}]`
	const mlflowAttributes = `"attributes":{"mlflow.traceRequestId":"\"tr-1\"","mlflow.spanType":"\"LLM\"",
		"mlflow.chat.tokenUsage":"{\"input_tokens\": 7}","gen_ai.operation.name":"\"chat\"","size":"3","options":"{\"a\": 1}"}`
	phoenixAttributes := []string{"llm.token_count.prompt=Int(7)", "llm.output_messages.0.message.role=Str(assistant)", "openinference.span.kind=Str(LLM)"}
	mlflowWant := []string{
		`mlflow.traceRequestId=Str("tr-1")`, `mlflow.spanType=Str("LLM")`, `mlflow.chat.tokenUsage=Str({"input_tokens": 7})`,
		"gen_ai.operation.name=Str(chat)", "size=Int(3)", `options=Str({"a":1})`,
	}

	for name, c := range map[string]struct {
		row  string
		want view // with the name, ids, times and status that all share left out
	}{
		"Go, typed pairs": {
			`{` + goFields + `,"Resource":[{"Key":"service.name","Value":{"Type":"STRING","Value":"app"}}],"Attributes":[
				{"Key":"f","Value":{"Type":"FLOAT64","Value":1}},{"Key":"b","Value":{"Type":"BYTESLICE","Value":"AQI="}},
				{"Key":"s","Value":{"Type":"SLICE","Value":[{"Type":"BOOL","Value":true}]}},
				{"Key":"m","Value":{"Type":"MAP","Value":[{"Key":"k","Value":{"Type":"STRINGSLICE","Value":["a"]}}]}}],
				"Events":[{"Name":"retry","Time":"2026-01-01T00:00:01Z","Attributes":[{"Key":"n","Value":{"Type":"INT64","Value":1}}]}],"Links":null}`,
			view{Kind: "Client", Scope: "lib 1", Resource: service, Events: events, Attributes: []string{"f=Double(1)", "b=Bytes(AQI=)", "s=Slice([true])", `m=Map({"k":["a"]})`}},
		},
		"Go, plain objects": {
			`{` + goFields + `,"Resource":{"service.name":"app"},"Attributes":[{"n":9007199254740993},{"Key":"x"}],
				"Links":[{"SpanContext":{"TraceID":"$TRACE","SpanID":"$PARENT"},"Attributes":[{"n":1}]}]}`,
			view{Kind: "Client", Scope: "lib 1", Resource: service, Links: links, Attributes: []string{"n=Int(9007199254740993)", "Key=Str(x)"}},
		},
		"Python": {
			`{"name":"chat","context":{"trace_id":"0x$TRACE","span_id":"0x$SPAN","trace_state":"[]"},"kind":"SpanKind.CLIENT","parent_id":"0x$PARENT",
				"start_time":"2026-01-01T00:00:00.500000Z","end_time":"2026-01-01T00:00:02.000000Z","status":{"status_code":"ERROR","description":"late"},
				"attributes":{"n":7,"f":1.0,"l":["a"]},"events":[{"name":"retry","timestamp":"2026-01-01T00:00:01Z","attributes":{"n":1}}],
				"links":[{"context":{"trace_id":"0x$TRACE","span_id":"0x$PARENT"},"attributes":{"n":1}}],"resource":{"attributes":{"service.name":"app"}}}`,
			view{Kind: "Client", Resource: service, Events: events, Links: links, Attributes: []string{"n=Int(7)", "f=Double(1)", `l=Slice(["a"])`}},
		},
		"ClickHouse, maps": {
			`{` + clickHouseFields + `,"Timestamp":"2026-01-01 00:00:00.500000000","Duration":1500000000,"SpanKind":"Client","StatusCode":"Error",
				"ResourceAttributes":{},"SpanAttributes":{"a.b":"7"},"Events.Timestamp":["2026-01-01 00:00:01.000000000"],
				"Links.TraceId":["$TRACE"],"Links.SpanId":["$PARENT"],"Links.Attributes":[{"n":1}]}`,
			view{Kind: "Client", Scope: "lib 1", Resource: service, Events: events, Links: links, Attributes: []string{"a.b=Str(7)"}},
		},
		"ClickHouse, trees and quoted numbers": {
			`{` + clickHouseFields + `,"Timestamp":"2026-01-01T00:00:00.5Z","Duration":"1500000000","SpanKind":"SPAN_KIND_CLIENT","StatusCode":"STATUS_CODE_ERROR",
				"ResourceAttributes":{"service":{"name":"app"}},"SpanAttributes":{"a":{"b":7}},"Events.Timestamp":"[datetime.datetime(2026, 1, 1)]"}`,
			view{Kind: "Client", Scope: "lib 1", Resource: service, Events: []string{"retry " + start + " [n=Int(1)]"}, Attributes: []string{"a.b=Int(7)"}},
		},
		"Phoenix, API": {
			`{` + phoenixFields + `,"context":{"trace_id":"$TRACE","span_id":"$SPAN"},"start_time":"2026-01-01T00:00:00.5+00:00","end_time":"2026-01-01T02:00:02+0200",
				"attributes":{"llm.token_count.prompt":7,"llm.output_messages.0.message.role":"assistant"}}`,
			view{Kind: "Unspecified", Events: events, Attributes: phoenixAttributes},
		},
		"Phoenix, dataframe": {
			`{` + phoenixFields + `,"context.trace_id":"$TRACE","context.span_id":"$SPAN","start_time":1767225600500,"end_time":1767225602000,
				"attributes.llm.token_count.prompt":7,"attributes.tool.name":null,"attributes.llm.output_messages":[{"message.role":"assistant"}]}`,
			view{Kind: "Unspecified", Events: events, Attributes: phoenixAttributes},
		},
		"MLflow 3": {
			`{"trace_id":"AQIDBAUGBwgJCgsMDQ4PEA==","span_id":"AAAAAAAAAAI=","parent_span_id":"AAAAAAAAAAE=","name":"chat","kind":"SPAN_KIND_CLIENT",
				"start_time_unix_nano":1767225600500000000,"end_time_unix_nano":1767225602000000000,"status":{"code":"STATUS_CODE_ERROR","message":"late"},
				"events":[{"name":"retry","time_unix_nano":1767225601000000000,"attributes":{"n":1}}],
				"links":[{"trace_id":"tr-$TRACE","span_id":"$PARENT","attributes":{"n":1}}],` + mlflowAttributes + `}`,
			view{Kind: "Client", Events: events, Links: links, Attributes: mlflowWant},
		},
		"MLflow 2": {
			`{"name":"chat","context":{"trace_id":"0x$TRACE","span_id":"0x$SPAN"},"parent_id":"0x$PARENT","start_time":1767225600500000000,
				"end_time":1767225602000000000,"status_code":"ERROR","status_message":"late",` + mlflowAttributes + `}`,
			view{Kind: "Unspecified", Attributes: mlflowWant},
		},
		"Langfuse, trace": {
			`{"id":"$TRACE","userId":"ann","observations":[{"id":"$SPAN","traceId":"$TRACE","parentObservationId":"$PARENT","type":"GENERATION","name":"chat",
				"startTime":"2026-01-01T00:00:00.500Z","endTime":"2026-01-01T00:00:02.000Z","level":"ERROR","statusMessage":"late","model":"m",
				"usage":{"input":9},"usageDetails":{"input": 7, "input_cache_read": "2"},"costDetails":{"total":0.5},"input":[{"role":"user"}],"output":"hi",
				"metadata":{"step":[1],"resourceAttributes":{"service.name":"app"},"scope":{"name":"lib","version":"1"},"attributes":{"gen_ai.response.id":"r"}}}]}`,
			view{Kind: "Unspecified", Scope: "lib 1", Resource: service, Attributes: []string{
				"langfuse.observation.metadata.step=Str([1])", "gen_ai.response.id=Str(r)", "langfuse.observation.type=Str(generation)",
				"langfuse.observation.level=Str(ERROR)", "langfuse.observation.status_message=Str(late)", "langfuse.observation.model.name=Str(m)",
				`langfuse.observation.usage_details=Str({"input":7,"input_cache_read":2})`, `langfuse.observation.cost_details=Str({"total":0.5})`,
				`langfuse.observation.input=Str([{"role":"user"}])`, "langfuse.observation.output=Str(hi)", "user.id=Str(ann)",
			}},
		},
		"Langfuse, row": {
			`{"id":"$SPAN","trace_id":"$TRACE","parent_observation_id":"$PARENT","type":"SPAN","name":"chat","start_time":"2026-01-01 00:00:00.500000",
				"end_time":"2026-01-01 00:00:02.000000","level":"ERROR","status_message":"late","provided_model_name":"m","usage_details":{},"input":"",
				"metadata":"{\"scope.name\":\"lib\",\"resourceAttributes.service.name\":\"app\"}"}`,
			view{Kind: "Unspecified", Scope: "lib", Resource: service, Attributes: []string{
				"langfuse.observation.type=Str(span)", "langfuse.observation.level=Str(ERROR)", "langfuse.observation.status_message=Str(late)", "langfuse.observation.model.name=Str(m)",
			}},
		},
		"Zipkin": {
			`{"traceId":"$TRACE","id":"$SPAN","parentId":"$PARENT","name":"chat","kind":"CLIENT","timestamp":1767225600500000,"duration":1500000,
				"localEndpoint":{"serviceName":"app"},"annotations":[{"timestamp":1767225601000000,"value":"a | b | c"}],
				"tags":{"z":"7","a":"x","process.pid":"4","otel.scope.name":"lib","otel.status_code":"ERROR","otel.status_description":"late","error":"true"}}`,
			view{
				Kind: "Client", Scope: "lib", Resource: []string{"process.pid=Str(4)", "service.name=Str(app)"},
				Events: []string{"a | b | c 2026-01-01T00:00:01Z []"}, Attributes: []string{"a=Str(x)", "z=Str(7)"},
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			c.want.Name, c.want.IDs, c.want.Times, c.want.Status = "chat", ids, times, "Error late"
			if diff := cmp.Diff([]view{c.want}, read(t, c.row)); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func observation(members string) string {
	return `{"traceId":"run-1","type":"SPAN","startTime":"2026-01-01T00:00:00Z",` + members + `}`
}

func TestIDsThatOTLPCannotHoldStillJoin(t *testing.T) {
	got := read(t, `{"observations":[`+observation(`"id":"a"`)+","+observation(`"id":"b","parentObservationId":"a"`)+`]}`)
	parent, child := strings.Fields(got[0].IDs), strings.Fields(got[1].IDs)
	if len(parent) != 2 || child[0] != parent[0] || child[2] != parent[1] || child[1] == parent[1] {
		t.Errorf("the parent has %v, and the child %v", parent, child)
	}
	if diff := cmp.Diff([]string{"export.trace_id=Str(run-1)", "export.span_id=Str(b)"}, got[1].Attributes[1:]); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestLangfuse2UsageCountsOnlyInTokens(t *testing.T) {
	for usage, want := range map[string][]string{
		`{"input":7,"output":2,"total":9,"unit":"TOKENS"}`:     {`langfuse.observation.usage_details=Str({"input":7,"output":2,"total":9})`},
		`{"input":7,"output":2,"total":9,"unit":"CHARACTERS"}`: {},
		`{"input":0,"output":0,"total":0,"unit":null}`:         {},
	} {
		got := read(t, observation(`"id":"a","usage":`+usage))[0].Attributes
		if diff := cmp.Diff(want, got[1:len(got)-2]); diff != "" {
			t.Errorf("%s (-want +got):\n%s", usage, diff)
		}
	}
}

// The rules would take an end at the start to mean that the children came later.
func TestARowWithNoDurationHasNoEnd(t *testing.T) {
	for _, row := range []string{`{"SpanAttributes":{},"Timestamp":"` + start + `"}`, `{"traceId":"1","id":"1","timestamp":1767225600500000}`} {
		if diff := cmp.Diff(start+" "+clock(0), read(t, row)[0].Times); diff != "" {
			t.Errorf("%s (-want +got):\n%s", row, diff)
		}
	}
}

func TestADeepValueIsKeptAsText(t *testing.T) {
	deep := strings.Repeat(`{"k":`, 100) + "1" + strings.Repeat("}", 100)
	want := "a" + strings.Repeat(".k", maxValueDepth) + "=Str(" + deep[5*maxValueDepth:len(deep)-maxValueDepth] + ")"
	if diff := cmp.Diff([]string{want}, read(t, `{"SpanAttributes":{"a":`+deep+`}}`)[0].Attributes); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestABadRowIsRefusedWithoutAQuote(t *testing.T) {
	var many strings.Builder
	for i := range MaxAttributes + 1 {
		fmt.Fprintf(&many, `"SECRET%d":"",`, i)
	}
	tooMany := "{" + strings.TrimSuffix(many.String(), ",") + "}"
	for row, want := range map[string]string{
		`{"context":{},"start_time":"SECRET"}`:                           `in a span of Python's console exporter, "start_time" has something else where a time such as 2026-01-31T12:00:00Z should be`,
		`{"context":{},"start_time":1,"events":[{"name":{"SECRET":1}}]}`: `in a span of Python's console exporter, "events" has a value of the wrong type`,
		`{"SpanAttributes":"{'SECRET': 1}"}`:                             `in a ClickHouse row, "SpanAttributes" has something else where a JSON object should be`,
		`{"SpanAttributes":{},"Duration":-1}`:                            `in a ClickHouse row, "Duration" has something else where a whole number of nanoseconds should be`,
		observation(`"id":"a","usageDetails":"SECRET"`):                  `in a Langfuse observation, "usageDetails" has something else where a JSON object should be`,
		`{"traceId":"SECRET","id":"1","tags":{}}`:                        "in a Zipkin span, " + errZipkinField.Error(),
		`{"traceId":"1","id":"1","tags":` + tooMany + `}`:                "in a Zipkin span, " + errManyAttributes.Error(),
		`{"SpanAttributes":` + tooMany + `}`:                             "in a ClickHouse row, " + errManyAttributes.Error(),
	} {
		if _, _, err := rowOf(t, row).Traces(); fmt.Sprint(err) != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
