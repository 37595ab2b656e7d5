package main

import (
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/genaiguard/genaiguard"
)

type jsonReport struct {
	Clean     bool             `json:"clean"`
	PlainSum  genaiguard.Usage `json:"plain_sum"`
	Total     genaiguard.Usage `json:"total"`
	Inflation jsonInflation    `json:"inflation"`

	Ambiguous    bool             `json:"ambiguous"`
	Low          genaiguard.Usage `json:"low"`
	High         genaiguard.Usage `json:"high"`
	Unattributed genaiguard.Usage `json:"unattributed"`
	BareTotal    int64            `json:"bare_total"`
	Incomplete   bool             `json:"incomplete"`
	Gaps         []string         `json:"gaps"`
	Billed       *reconciliation  `json:"billed,omitzero"`

	Traces        int `json:"traces"`
	Spans         int `json:"spans"`
	GenAISpans    int `json:"genai_spans"`
	RepeatedSpans int `json:"repeated_spans"`

	ByModel     map[string]genaiguard.Usage `json:"by_model"`
	ByAgent     map[string]genaiguard.Usage `json:"by_agent"`
	ToolCallIDs map[string]int              `json:"tool_call_ids"`

	ViolationCounts []sourceCount  `json:"violation_counts"`
	Violations      jsonViolations `json:"violations"`
}

type jsonInflation struct {
	Input  *float64 `json:"input"`
	Output *float64 `json:"output"`
}

type jsonViolation struct {
	Rule       genaiguard.Rule   `json:"rule"`
	Action     genaiguard.Action `json:"action"`
	TraceID    string            `json:"trace_id"`
	SpanID     string            `json:"span_id"`
	SpanName   string            `json:"span_name"`
	Scope      string            `json:"scope"`
	Reported   *genaiguard.Usage `json:"reported,omitzero"`
	Beneath    *genaiguard.Usage `json:"beneath,omitzero"`
	Kept       *genaiguard.Usage `json:"kept,omitzero"`
	ToolCallID string            `json:"tool_call_id,omitzero"`
	Detail     string            `json:"detail"`
	Cure       string            `json:"cure"`
}

// jsonViolations is written as one flat list.
type jsonViolations [][]genaiguard.Violation

func (byTrace jsonViolations) MarshalJSONTo(out *jsontext.Encoder) error {
	if err := out.WriteToken(jsontext.BeginArray); err != nil {
		return err
	}
	for _, violations := range byTrace {
		for i := range violations {
			if err := json.MarshalEncode(out, jsonViolationOf(&violations[i])); err != nil {
				return err
			}
		}
	}
	return out.WriteToken(jsontext.EndArray)
}

func jsonViolationOf(v *genaiguard.Violation) *jsonViolation {
	j := &jsonViolation{
		Rule: v.Rule, Action: v.Action, TraceID: v.TraceID.String(), SpanID: v.SpanID.String(),
		SpanName: v.SpanName, Scope: v.Scope, ToolCallID: v.ToolCallID, Detail: v.Detail, Cure: v.Cure,
	}
	if v.ToolCallID == "" {
		j.Reported, j.Beneath, j.Kept = &v.Reported, &v.Beneath, &v.Kept
	}
	return j
}

func writeJSONReport(w io.Writer, f *findings) error {
	report := jsonReport{
		Clean: f.clean(), PlainSum: f.PlainSum, Total: f.Counted,
		Inflation: jsonInflation{
			inflation(f.PlainSum.InputTokens, f.Counted.InputTokens),
			inflation(f.PlainSum.OutputTokens, f.Counted.OutputTokens),
		},
		Incomplete: len(f.gaps) > 0, Gaps: f.gaps,
		Ambiguous: f.Ambiguous || len(f.gaps) > 0, Low: f.Low, High: f.High, Unattributed: f.Unattributed, BareTotal: f.BareTotal, Billed: f.billed,
		Traces: f.traces, Spans: f.Spans, GenAISpans: f.GenAISpans, RepeatedSpans: f.RepeatedSpans,
		ByModel: f.ByModel, ByAgent: f.ByAgent, ToolCallIDs: f.ToolIDs,
		ViolationCounts: f.bySource(), Violations: f.violations,
	}
	// Two names that differ only in invalid UTF-8 come out alike, which is no reason to fail.
	out := jsontext.NewEncoder(w, jsontext.WithIndent("  "), jsontext.PreserveRawStrings(true), jsontext.AllowDuplicateNames(true))
	return json.MarshalEncode(out, report, json.Deterministic(true), json.WithMarshalers(json.MarshalFunc(quoteForTerminal)))
}

var escapeQuotes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// quoteForTerminal escapes more than JSON must, which lets through the control characters from U+007F up.
func quoteForTerminal(text string) ([]byte, error) {
	return []byte(`"` + escapeUnprintable(escapeQuotes.Replace(text)) + `"`), nil
}
