package spanrow

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// langfuseTrace is a trace from the API, or a download from the UI.
type langfuseTrace struct {
	Name, UserID, SessionID string
	Observations            []langfuseObservation
}

// langfuseObservation is also a row of the observations API, of a table's export, and of the export to blob storage.
type langfuseObservation struct {
	ID, TraceID, ParentObservationID string
	Type, Name, Level, StatusMessage string
	StartTime, EndTime               moment
	Model, ProvidedModelName         string
	UsageDetails, CostDetails        object
	// Usage is all that there is before Langfuse 3.
	Usage                                    object
	Input, Output, ModelParameters, Metadata value
	TraceName, UserID, SessionID             string
	Environment, Release, Version            string
	PromptName                               string
}

const langfusePrefix = "langfuse.observation."

// Langfuse stores its counts in ClickHouse, which may export them in quotes.
var quotedCount = regexp.MustCompile(`":"(0|[1-9]\d*)"`)

// isLangfuseTrace is false for a row of the trace list, whose observations are only ids.
func isLangfuseTrace(r *Row) bool {
	observations := r.Get("observations")
	first := observations.Get("0")
	if !first.Exists() {
		return observations.IsArray() && r.Has("id")
	}
	return first.Get("traceId").Exists() || first.Get("trace_id").Exists()
}

func isLangfuseObservation(r *Row) bool { return r.Has("id", "trace_id", "type", "start_time") }

func appendLangfuseTrace(traces ptrace.Traces, r *Row) error {
	trace, err := decode[langfuseTrace](r)
	if err != nil {
		return err
	}
	var c copier
	for _, o := range trace.Observations {
		o.TraceName, o.UserID, o.SessionID = cmp.Or(o.TraceName, trace.Name), cmp.Or(o.UserID, trace.UserID), cmp.Or(o.SessionID, trace.SessionID)
		o.appendTo(traces, &c)
	}
	return c.err
}

func appendLangfuseObservation(traces ptrace.Traces, r *Row) error {
	o, err := decode[langfuseObservation](r)
	if err != nil {
		return err
	}
	var c copier
	o.appendTo(traces, &c)
	return c.err
}

// appendTo writes the attributes that Langfuse's SDKs would have sent.
func (o *langfuseObservation) appendTo(traces ptrace.Traces, c *copier) {
	resource, scope, span := appendSpan(traces, o.Name)
	attributes := span.Attributes()
	c.copyLangfuseMetadata(resource, scope, attributes, o.Metadata.Result)
	for _, a := range []struct{ key, text string }{
		{langfusePrefix + "type", strings.ToLower(o.Type)},
		{langfusePrefix + "level", o.Level},
		{langfusePrefix + "status_message", o.StatusMessage},
		{langfusePrefix + "model.name", cmp.Or(o.Model, o.ProvidedModelName)},
		{langfusePrefix + "model.parameters", textOf(o.ModelParameters.Result)},
		{langfusePrefix + "usage_details", o.usageDetails()},
		{langfusePrefix + "cost_details", textOf(o.CostDetails.Result)},
		{langfusePrefix + "input", textOf(o.Input.Result)},
		{langfusePrefix + "output", textOf(o.Output.Result)},
		{langfusePrefix + "prompt.name", o.PromptName},
		{"langfuse.trace.name", o.TraceName},
		{"langfuse.environment", o.Environment},
		{"langfuse.release", o.Release},
		{"langfuse.version", o.Version},
		{"user.id", o.UserID},
		{"session.id", o.SessionID},
	} {
		if a.text != "" && a.text != "{}" {
			attributes.PutStr(a.key, a.text)
		}
	}
	setIDs(span, o.TraceID, o.ID, o.ParentObservationID)
	setTimes(span, o.StartTime, o.EndTime)
	if o.Level == "ERROR" {
		SetStatus(span, o.Level, o.StatusMessage)
	}
}

func (o *langfuseObservation) usageDetails() string {
	isTokens := cmp.Or(o.Usage.Get("unit").Str, "TOKENS") == "TOKENS"
	isEmpty := o.Usage.Get("input").Int() == 0 && o.Usage.Get("output").Int() == 0 && o.Usage.Get("total").Int() == 0
	if o.UsageDetails.IsObject() || !isTokens || isEmpty {
		return quotedCount.ReplaceAllString(textOf(o.UsageDetails.Result), `":$1`)
	}
	return o.Usage.Get("{input,output,total}").Raw
}

// copyLangfuseMetadata takes back the resource, scope and attributes of a span that came as OTLP,
// which Langfuse files under metadata, as trees or with dotted keys.
func (c *copier) copyLangfuseMetadata(resource pcommon.Map, scope pcommon.InstrumentationScope, attributes pcommon.Map, metadata gjson.Result) {
	if jsontext.Value(metadata.Str).IsValid() { // the UI's download has it as text
		metadata = gjson.Parse(metadata.Str)
	}
	if !metadata.IsObject() {
		if text := textOf(metadata); text != "" {
			attributes.PutStr(langfusePrefix+"metadata", text)
		}
		return
	}
	scopeFields := pcommon.NewMap()
	destinations := map[string]pcommon.Map{"resourceAttributes": resource, "scope": scopeFields, "attributes": attributes}
	for key, v := range entries(metadata) {
		group, rest, isDotted := strings.Cut(key, ".")
		to, isOTLP := destinations[group]
		switch {
		case isOTLP && isDotted:
			c.flattenAt(to, rest, v, 0)
		case isOTLP && v.IsObject():
			c.flatten(to, v)
		default:
			setScalar(c.slot(attributes, langfusePrefix+"metadata."+key), v)
		}
	}
	if name, ok := scopeFields.Get("name"); ok {
		scope.SetName(name.AsString())
	}
	if version, ok := scopeFields.Get("version"); ok {
		scope.SetVersion(version.AsString())
	}
}
