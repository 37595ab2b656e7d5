package main

import (
	"encoding/csv"
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel/attribute"
)

func operation(name, model string, input, output int, more ...attribute.KeyValue) []attribute.KeyValue {
	attrs := append([]attribute.KeyValue{attribute.String("gen_ai.operation.name", name), attribute.String("gen_ai.request.model", model)}, more...)
	if input > 0 {
		attrs = append(attrs, attribute.Int("gen_ai.usage.input_tokens", input), attribute.Int("gen_ai.usage.output_tokens", output))
	}
	return attrs
}

// tenantTraces has calls whose tenant is their own, an ancestor's and the resource's, and one without usage.
func tenantTraces(t *testing.T) string {
	tenant, cost := attribute.Key("tenant"), attribute.Key("gen_ai.usage.cost")
	return record(t, "app", func(start startSpan) {
		const march1, march2 = "2026-03-01T23:30:00Z", "2026-03-02T00:00:00Z"
		request := start(t.Context(), "request", march1, tenant.String("outer"))
		agent := start(request, "invoke_agent", march1, operation("invoke_agent", "", 300, 30, tenant.String("acme"), attribute.String("gen_ai.agent.name", "planner"))...)
		start(start(agent, "step", march1), "chat", march1, operation("chat", "large", 100, 10, cost.Float64(0.1), attribute.Int("gen_ai.usage.cache_read.input_tokens", 60))...)
		start(agent, "chat", march1, operation("chat", "large", 200, 20, cost.Float64(0.2), tenant.Int(7), attribute.Int("gen_ai.usage.reasoning_tokens", 5))...)
		start(request, "chat", march1, operation("chat", "small", 1000, 1)...)
		start(t.Context(), "chat", march2, operation("chat", "small", 40, 4)...)
		start(t.Context(), "chat", march2, operation("chat", "small", 0, 0)...)
	})
}

func TestReportRows(t *testing.T) {
	const columns = ",calls,input_tokens,output_tokens,cache_read_tokens,cache_write_tokens,reasoning_tokens,cost,input_in_doubt,output_in_doubt,calls_without_usage\n"
	path := tenantTraces(t)
	for args, want := range map[string]string{
		"":                                  "model" + columns + "large,2,300,30,60,0,5,0.3,0,0,0\nsmall,3,1040,5,0,0,0,0,0,0,1\n",
		"--by tenant":                       "tenant" + columns + "7,1,200,20,0,0,5,0.2,0,0,0\nacme,1,100,10,60,0,0,0.1,0,0,0\nhouse,2,40,4,0,0,0,0,0,0,1\nouter,1,1000,1,0,0,0,0,0,0,0\n",
		"--by agent,region --by day":        "agent,region,day" + columns + ",eu,2026-03-01,1,1000,1,0,0,0,0,0,0,0\n,eu,2026-03-02,2,40,4,0,0,0,0,0,0,1\nplanner,eu,2026-03-01,2,300,30,60,0,5,0.3,0,0,0\n",
		"--by day --since 2026-03-02":       "day" + columns + "2026-03-02,2,40,4,0,0,0,0,0,0,1\n",
		"--by day --until 2026-03-02":       "day" + columns + "2026-03-01,3,1300,31,60,0,5,0.3,0,0,0\n",
		"--until 2026-03-02T00:30:00+01:00": "model" + columns,
		"--by day --since 2026-03-02 --time-zone Europe/Paris": "day" + columns + "2026-03-02,5,1340,35,60,0,5,0.3,0,0,1\n",
	} {
		got := execute(t, nil, append([]string{"report", "--format", "csv", path}, strings.Fields(args)...)...).want(t, exitClean)
		if diff := cmp.Diff(want, got.out); diff != "" {
			t.Errorf("%s (-want +got):\n%s", args, diff)
		}
	}
	execute(t, nil, "report", "--by", "tennant", path).want(t, exitClean, "(none)", "no call has a value for tennant")
	execute(t, nil, "report", "--since", "2030-01-01", "--format", "json", path).want(t, exitClean, "[\n]", "no call began in that period")
}

func TestReportShowsHowMuchIsInDoubt(t *testing.T) {
	const path = "../../testdata/shapes/mixed-root-and-children.json"
	var rows []struct {
		InputInDoubt int64 `json:"input_in_doubt"`
	}
	must(0, json.Unmarshal([]byte(execute(t, nil, "report", "--by", "day", "--format", "json", path).want(t, exitClean, "best estimate").out), &rows))
	checked := checkJSON(t, nil, path)
	if want := checked.High.InputTokens - checked.Low.InputTokens; want == 0 || len(rows) != 1 || rows[0].InputInDoubt != want {
		t.Errorf("got %+v, want one row with %d", rows, want)
	}
}

func TestTextStaysTextInEveryFormat(t *testing.T) {
	names := []string{"\t=1", " +1", "-1", "007", "12345678901234567890", "1E5", "42", "=SUM(A1)", "@a", "a\x1b[2J\n\"b\",c"}
	path := record(t, "app", func(start startSpan) {
		for i, name := range names {
			start(t.Context(), "chat", "2026-03-01T00:00:00Z", operation("chat", "m", 100+i, 1, attribute.String("tenant", name))...)
		}
	})
	output := func(format string) string {
		return execute(t, nil, "report", "--by", "tenant", "--format", format, path).want(t, exitClean).out
	}

	var inCSV, inJSON []string
	for _, row := range must(csv.NewReader(strings.NewReader(output("csv"))).ReadAll())[1:] {
		inCSV = append(inCSV, row[0])
	}
	var rows []struct{ Tenant string }
	must(0, json.Unmarshal([]byte(output("json")), &rows))
	for _, row := range rows {
		inJSON = append(inJSON, row.Tenant)
	}
	want := [][]string{{`\u0009=1`, "' +1", "'-1", "'007", "'12345678901234567890", "'1E5", "42", "'=SUM(A1)", "'@a", `a\u001b[2J\u000a"b",c`}, names}
	if diff := cmp.Diff(want, [][]string{inCSV, inJSON}); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if text := output("table") + output("json"); strings.ContainsAny(text, "\x1b\t") {
		t.Errorf("control characters in %q", text)
	}
}

func TestAMissingCallLeavesNoUpperBound(t *testing.T) {
	path := tenantTraces(t)
	if got := checkJSON(t, nil, path); got.High != nil || got.MissingCalls != 1 || got.Cost != 0.3 || !got.Ambiguous {
		t.Errorf("got %+v", got)
	}
	if got := execute(t, nil, "check", path).want(t, exitFaults, "no upper bound", "At least", "no usage"); strings.Contains(got.out, "At most") {
		t.Errorf("an upper bound in:\n%s", got.out)
	}
}

func TestTheInvoiceHasCachedAndReasoningTokens(t *testing.T) {
	path := tenantTraces(t)
	for args, text := range map[string]string{
		"--billed-cache-read 60 --billed-cache-write 0 --billed-reasoning 5": "matches the invoice",
		"--billed-input 1340 --billed-cache-read 900":                        "more than 5% in: cache read.",
		"--billed-cache-write 9 --billed-reasoning 0":                        "more than 5% in: cache write, reasoning.",
	} {
		execute(t, nil, append([]string{"check", path}, strings.Fields(args)...)...).want(t, exitFaults, text)
	}
	want := map[string]json.RawMessage{"cache_read_tokens": []byte("900"), "tolerance": []byte("0.05"), "matches": []byte("false")}
	if diff := cmp.Diff(want, checkJSON(t, nil, "--billed-cache-read", "900", path).Billed); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
