// Package spanfacts reads what a span says about itself, in every dialect that
// the guard knows. It judges nothing.
package spanfacts

import (
	"math"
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
	hasReply        bool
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

// ranked is a fact from the best-ranked key seen so far.
type ranked[T int64 | string] struct {
	value T
	rank  uint8
	found bool
}

func (r *ranked[T]) offer(value T, rank uint8) {
	if !r.found || rank <= r.rank {
		*r = ranked[T]{value, rank, true}
	}
}

// Read fills f, which must be zero, with all but a model call's requests.
func (f *Facts) Read(spanName string, attrs []attribute.KeyValue) {
	var (
		clues               roleClues
		in, out, total      ranked[int64]
		model, callID, tool ranked[string]
		response, agent     string
		textCounts          bool
	)
	for i := range attrs {
		kv := &attrs[i]
		if !mayBeRead(kv.Key) {
			continue
		}
		m, rank := classify(string(kv.Key))
		clues.note(m, rank, &kv.Value)
		switch m {
		case inputCount:
			f.readCount(kv, &in, rank)
			textCounts = textCounts || kv.Value.Type() == attribute.STRING
		case outputCount:
			f.readCount(kv, &out, rank)
			textCounts = textCounts || kv.Value.Type() == attribute.STRING
		case totalCount:
			f.readCount(kv, &total, rank)
		case aggregateMark:
			f.IsAggregate = isTrue(kv.Value)
		case cost:
			f.HasCost = f.HasCost || !isZero(kv.Value)
		case requestModel:
			model.offer(text(kv.Value), rank)
		case responseModel:
			model.offer(text(kv.Value), math.MaxUint8)
		case responseID:
			response = text(kv.Value)
		case agentName:
			agent = text(kv.Value)
		case toolID:
			if id := text(kv.Value); id != "" {
				callID.offer(id, rank)
			}
		case toolName:
			tool.offer(text(kv.Value), rank)
		case toolOrigin:
			f.LocalToolID = text(kv.Value) == "local"
		case errorType:
			f.Failed = text(kv.Value) != ""
		case guardMark:
			f.rare().readGuardMark(kv)
		default:
			f.hasReply = f.hasReply || m >= messagesReply
		}
	}

	f.Usage = Tokens{In: in.value, Out: out.value}
	if f.Usage.IsZero() {
		f.Usage.Bare = total.value
	}
	f.NonStandard = textCounts || in.rank > 0 || out.rank > 0
	f.Model, f.HasRequestModel = model.value, model.value != "" && model.rank < math.MaxUint8
	switch f.Role = clues.role(spanName); f.Role {
	case Model, Embedding:
		f.ID, f.hasReply = response, f.hasReply || callID.found
	case Tool:
		f.ID, f.Subject = callID.value, tool.value
	case Agent:
		f.Subject = agent
	}
}

// ReadRequests follows Read on a model call. It parses no JSON that can wait.
func (f *Facts) ReadRequests(attrs []attribute.KeyValue, events []sdktrace.Event) {
	if f.hasReply || len(events) > 0 {
		f.Requests.read(attrs, events)
	}
}

func (f *Facts) rare() *Rare {
	if f.Rare == nil {
		f.Rare = new(Rare)
	}
	return f.Rare
}

func (f *Facts) readCount(kv *attribute.KeyValue, into *ranked[int64], rank uint8) {
	if n, valid := ParseCount(kv.Value); valid {
		into.offer(n, rank)
	} else if r := f.rare(); r.InvalidKey == "" {
		r.InvalidKey, r.InvalidValue = string(kv.Key), describe(kv.Value)
	}
}

// describe names a value without its text, which could be anything.
func describe(v attribute.Value) string {
	if t := v.Type(); t == attribute.INT64 || t == attribute.FLOAT64 {
		return v.String()
	}
	return "a value of type " + v.Type().String()
}

func (r *Rare) readGuardMark(kv *attribute.KeyValue) {
	count, valid := ParseCount(kv.Value)
	if !valid {
		count = 0
	}
	switch kv.Key {
	case Violations:
		r.Violations = Strings(kv.Value)
	case UnattributedInput:
		r.Unattributed.In = count
	case UnattributedOutput:
		r.Unattributed.Out = count
	case CreditedInput:
		r.Credited.In = count
	case CreditedOutput:
		r.Credited.Out = count
	case DuplicateOf:
		r.DuplicateOf, _ = trace.SpanIDFromHex(text(kv.Value)) // zero if malformed
	case OwnUsage:
		r.Own = isTrue(kv.Value)
	case TraceAccounting:
		r.Accounting = text(kv.Value)
	}
}

// Strings returns a list of strings however it arrived: OTLP has one kind of
// array, and Jaeger stores it as JSON text.
func Strings(v attribute.Value) []string {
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
func text(v attribute.Value) string {
	switch v.Type() {
	case attribute.STRING:
		return v.AsString()
	case attribute.INT64:
		return strconv.FormatInt(v.AsInt64(), 10)
	default:
		return ""
	}
}

func isTrue(v attribute.Value) bool {
	return v.Type() == attribute.BOOL && v.AsBool() || strings.EqualFold(text(v), "true")
}

func isZero(v attribute.Value) bool {
	n, valid := ParseCount(v)
	return valid && n == 0
}
