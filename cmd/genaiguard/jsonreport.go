package main

import (
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/genaiguard/genaiguard"
)

type jsonReport struct {
	Clean     bool             `json:"clean"`
	PlainSum  genaiguard.Usage `json:"plain_sum"`
	Total     genaiguard.Usage `json:"total"`
	Cost      float64          `json:"cost"`
	Inflation jsonInflation    `json:"inflation"`

	Ambiguous    bool              `json:"ambiguous"`
	Low          genaiguard.Usage  `json:"low"`
	High         *genaiguard.Usage `json:"high"`
	Unattributed genaiguard.Usage  `json:"unattributed"`
	BareTotal    int64             `json:"bare_total"`
	MissingCalls int               `json:"missing_calls"`
	Incomplete   bool              `json:"incomplete"`
	Gaps         []string          `json:"gaps"`
	Billed       *jsonInvoice      `json:"billed,omitzero"`

	Unread            []jsonUnread `json:"unread"`
	SuggestedDialects string       `json:"suggested_dialects,omitzero"`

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

type jsonInvoice struct {
	Tokens    map[string]int64 `json:",embed"`
	Tolerance float64          `json:"tolerance"`
	Matches   bool             `json:"matches"`
}

func jsonInvoiceOf(r *reconciliation) *jsonInvoice {
	if r == nil {
		return nil
	}
	j := &jsonInvoice{map[string]int64{}, r.tolerance, r.matches()}
	for i, billed := range r.tokens {
		if billed != nil {
			j.Tokens[figures[i].field()] = *billed
		}
	}
	return j
}

type jsonUnread struct {
	Scope string   `json:"scope"`
	Keys  []string `json:"keys"`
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
		Clean: f.clean(), PlainSum: f.PlainSum, Total: f.Counted, Cost: roundCost(f.Cost),
		Inflation: jsonInflation{
			inflation(f.PlainSum.InputTokens, f.Counted.InputTokens),
			inflation(f.PlainSum.OutputTokens, f.Counted.OutputTokens),
		},
		Incomplete: len(f.gaps) > 0, Gaps: f.gaps, MissingCalls: f.MissingCalls, Billed: jsonInvoiceOf(f.billed),
		Ambiguous: f.Ambiguous || len(f.gaps) > 0 || f.readsNothing(), Low: f.Low, Unattributed: f.Unattributed, BareTotal: f.BareTotal,
		Traces: f.traces, Spans: f.Spans, GenAISpans: f.GenAISpans, RepeatedSpans: f.RepeatedSpans,
		ByModel: f.ByModel, ByAgent: f.ByAgent, ToolCallIDs: f.ToolIDs,
		ViolationCounts: f.bySource(), Violations: f.violations,
	}
	if f.hasUpperBound() {
		report.High = &f.High
	}
	for _, scope := range f.unread {
		report.Unread = append(report.Unread, jsonUnread{scope.Name, scope.Keys})
	}
	if len(f.unread) > 0 {
		report.SuggestedDialects = f.unread.YAML()
	}
	// Two names that differ only in invalid UTF-8 come out alike, which is no reason to fail.
	out := jsontext.NewEncoder(w, jsontext.WithIndent("  "), jsontext.PreserveRawStrings(true), jsontext.AllowDuplicateNames(true))
	quote := json.MarshalFunc(func(text string) ([]byte, error) { return []byte(quoteForTerminal(text)), nil })
	return json.MarshalEncode(out, report, json.Deterministic(true), json.WithMarshalers(quote))
}
