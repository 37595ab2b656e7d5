// Package spanfacts reads what a span says about itself, in every dialect that
// the guard knows. It judges nothing.
package spanfacts

import (
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// Facts is the little that the rules need from one span.
type Facts struct {
	Usage Tokens
	// ID is a model call's response id, or a tool span's call id.
	ID string
	// Subject is the name of the tool or the agent.
	Subject string
	// Model is the request model, or else the response model.
	Model    string
	Requests Requests
	// Rare is nil on nearly every span.
	Rare *Rare

	Role            Role
	HasRequestModel bool
	NonStandard     bool // a count that a sum of the two standard keys would miss
	HasCost         bool
	IsAggregate     bool
	LocalToolID     bool // the application says that it minted the id
	Failed          bool // by error.type; the caller knows the status
}

// Rare holds an invalid count, and what an earlier guard wrote.
type Rare struct {
	// InvalidKey names the first invalid count, and InvalidValue describes it
	// without quoting text.
	InvalidKey, InvalidValue string

	Violations             []string
	Unattributed, Credited Tokens
	DuplicateOf            trace.SpanID
	Own                    bool
	Accounting             string
}

// Relevant reports whether attrs hold anything for Read to find.
func Relevant(attrs []attribute.KeyValue) bool {
	for i := range attrs {
		if key := attrs[i].Key; mayBeRead(key) {
			if m, _ := classify(string(key)); m != unread && m != errorType {
				return true
			}
		}
	}
	return false
}

// Read fills f, which must be empty, with all but a model call's requests. It
// returns the part of attrs that may hold those.
func (f *Facts) Read(spanName string, attrs []attribute.KeyValue) (replies []attribute.KeyValue) {
	var found clues
	found.gather(attrs, f)
	if f.Usage.In|f.Usage.Out != 0 {
		f.Usage.Bare = 0
	}
	f.NonStandard = f.NonStandard || found.isForeign(inputCount) || found.isForeign(outputCount)
	f.IsAggregate = found.has(aggregateMark) && isTrue(found.values[aggregateMark])
	f.Failed = found.text(errorType) != ""
	if f.Model = found.text(requestModel); f.Model != "" {
		f.HasRequestModel = true
	} else {
		f.Model = found.text(responseModel)
	}
	switch f.Role = found.role(spanName); f.Role {
	case Model, Embedding:
		f.ID = found.text(responseID)
	case Tool:
		f.ID, f.Subject, f.LocalToolID = found.text(toolID), found.text(toolName), found.text(toolOrigin) == "local"
	case Agent:
		f.Subject = found.text(agentName)
	}
	return attrs[len(attrs)-found.fromReplies:]
}

// ReadRequests follows Read on a model call.
func (f *Facts) ReadRequests(attrs, replies []attribute.KeyValue, events []sdktrace.Event) {
	if len(replies) > 0 || len(events) > 0 {
		f.Requests.read(attrs, replies, events)
	}
}

func (f *Facts) rare() *Rare {
	if f.Rare == nil {
		f.Rare = new(Rare)
	}
	return f.Rare
}

// readValue reads an attribute whose value matters whatever the span's role.
func (f *Facts) readValue(kv *attribute.KeyValue, m meaning, rank uint8, found *clues) {
	switch m {
	case cost:
		f.HasCost = f.HasCost || !isZero(&kv.Value)
		return
	case guardMark:
		f.rare().readGuardMark(kv)
		return
	}
	n, valid := intCount(&kv.Value)
	if !valid {
		n, rank = f.readOddCount(kv, m, rank)
	}
	switch {
	case !found.offer(m, rank, &kv.Value):
	case m == inputCount:
		f.Usage.In = n
	case m == outputCount:
		f.Usage.Out = n
	default:
		f.Usage.Bare = n
	}
}

// readOddCount reads a count that is invalid, or is not an integer.
func (f *Facts) readOddCount(kv *attribute.KeyValue, m meaning, rank uint8) (int64, uint8) {
	f.NonStandard = f.NonStandard || m != totalCount && kv.Value.Type() == attribute.STRING
	if n, valid := ParseCount(&kv.Value); valid {
		return n, rank
	}
	if r := f.rare(); r.InvalidKey == "" {
		r.InvalidKey, r.InvalidValue = string(kv.Key), describe(&kv.Value)
	}
	return 0, lastRank
}

// describe names a value without its text, which could be anything.
func describe(v *attribute.Value) string {
	if t := v.Type(); t == attribute.INT64 || t == attribute.FLOAT64 {
		return v.String()
	}
	return "a value of type " + v.Type().String()
}

func (r *Rare) readGuardMark(kv *attribute.KeyValue) {
	count, valid := ParseCount(&kv.Value)
	if !valid {
		count = 0
	}
	switch kv.Key {
	case Violations:
		r.Violations = Strings(&kv.Value)
	case UnattributedInput:
		r.Unattributed.In = count
	case UnattributedOutput:
		r.Unattributed.Out = count
	case CreditedInput:
		r.Credited.In = count
	case CreditedOutput:
		r.Credited.Out = count
	case DuplicateOf:
		r.DuplicateOf, _ = trace.SpanIDFromHex(text(&kv.Value)) // zero if malformed
	case OwnUsage:
		r.Own = isTrue(&kv.Value)
	case TraceAccounting:
		r.Accounting = text(&kv.Value)
	}
}

// Strings returns a list of strings however it arrived: OTLP has one kind of
// array, and Jaeger stores it as JSON text.
func Strings(v *attribute.Value) []string {
	if v.Type() == attribute.STRINGSLICE {
		return v.AsStringSlice()
	}
	var list []string
	if doc, ok := documentOf(v); ok {
		doc.eachItem(func(item document) { list = append(list, item.text()) })
	}
	return list
}

// text returns a name or an id, which some instrumentations write as a number.
func text(v *attribute.Value) string {
	switch v.Type() {
	case attribute.STRING:
		return v.AsString()
	case attribute.INT64:
		return strconv.FormatInt(v.AsInt64(), 10)
	default:
		return ""
	}
}

func isTrue(v *attribute.Value) bool {
	return v.Type() == attribute.BOOL && v.AsBool() || strings.EqualFold(text(v), "true")
}

func isZero(v *attribute.Value) bool {
	n, valid := ParseCount(v)
	return valid && n == 0
}
