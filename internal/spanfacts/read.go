package spanfacts

import (
	"cmp"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// Source is the parts of an ended span that hold its facts.
type Source struct {
	Name       string
	Scope      Scope
	Attributes []attribute.KeyValue
	// Dropped says that the span lost attributes or events to a limit.
	Dropped bool

	replies []attribute.KeyValue // the part of Attributes that may hold a reply
}

// Read fills f, which must be empty, and reports whether the span has anything
// of GenAI. Prefix is where an earlier guard would have moved usage.
func (t *Table) Read(f *Facts, s *Source, prefix string) (genAI bool) {
	var c clues
	c.gather(t, s.Attributes, s.Scope, false)
	if c.hasMarks {
		f.Earlier = t.readEarlier(s, prefix)
	}
	// There a guard may have put the sum of the span and all beneath it.
	isSubtotal := func(kv attribute.KeyValue) bool { return kv.Key == MLflowUsage }
	if f.Earlier != nil && f.Earlier.Own && c.has(Input) && c.sources[Input].key == InputTokens && slices.ContainsFunc(s.Attributes, isSubtotal) {
		s.Attributes, c = slices.DeleteFunc(slices.Clone(s.Attributes), isSubtotal), clues{}
		c.gather(t, s.Attributes, s.Scope, false)
	}
	f.Role, f.Unconfirmed = c.readRole()
	f.correctRoleByName(s, &c)
	// Content cannot be moved, so after a repair the standard keys are the truth.
	if c.hasContent && f.Role.IsCall() && !f.Earlier.rewrote(&c) {
		c.gather(t, s.Attributes, s.Scope, true)
		f.FiguresInContent = slices.ContainsFunc(c.sources[:], func(b *binding) bool { return b != nil && b.content })
		f.CountsInContent = c.has(Input) && c.sources[Input].content
	}

	if f.Invalid = c.invalid; c.hasFigures {
		f.Written, f.Total = c.figures(), c.counts[Total]
		f.NonStandard = !c.isStandard(&f.Written)
		f.IsAggregate = c.has(aggregateMark) && isTrue(c.values[aggregateMark])
		if c.has(Cost) && !c.sources[Cost].path.isSet() {
			f.CostKey = c.sources[Cost].key
		}
	}
	if c.hasFigures || f.Role.IsCall() {
		f.Failed, f.ResponseModel, f.Provider = c.text(errorType) != "", c.name(responseModel), c.name(provider)
		f.Model = cmp.Or(c.name(requestModel), f.ResponseModel)
	}
	if f.Written.Details != (Details{}) {
		t.noteWhatIsLeftOut(f, &c, s.Scope)
	}
	switch f.Role {
	case Tool:
		f.ID, f.Subject, f.LocalToolID = c.text(ToolID), c.text(toolName), c.text(toolOrigin) == "local"
	case Agent:
		f.Subject = c.text(agentName)
	case Model:
		f.LastStepOnly = c.roleSource != nil && c.roleSource.emitter.lastStepOnly
		f.MayBeRunningTotal = c.has(Input) && mayBeRunningTotal(s.Scope, f.Provider)
		f.LacksACount = c.has(Input) != c.has(Output) && (s.Dropped || c.counts[Output] > 0)
		s.replies = s.Attributes[len(s.Attributes)-c.fromReplies:]
		fallthrough
	default:
		f.ID = c.text(responseID)
	}
	return f.Role != Plain || !f.Written.IsZero() || f.Invalid != nil || f.Earlier != nil || IsToolLoop(s.Name) && runningTotals.appliesTo(s.Scope)
}

// ReadCall follows Read on a model call. Failed says that its status is Error.
func (t *Table) ReadCall(f *Facts, s *Source, events []sdktrace.Event, failed bool) {
	if f.Failed = f.Failed || failed; len(s.replies) > 0 || len(events) > 0 {
		f.Requests.read(t, s, events, f.MayBeRunningTotal)
	}
}

// RoleSoFar returns the role that a live span's attributes show.
func (t *Table) RoleSoFar(attrs []attribute.KeyValue, scope Scope) Role {
	var c clues
	c.gather(t, attrs, scope, false)
	role, _ := c.readRole()
	return role
}

// noteWhatIsLeftOut applies the dialects whose input or output leaves something out.
func (t *Table) noteWhatIsLeftOut(f *Facts, c *clues, scope Scope) {
	for _, e := range t.corrections {
		if !e.appliesTo(scope) || e.Provider != "" && !strings.Contains(strings.ToLower(cmp.Or(f.Provider, f.Model)), strings.ToLower(e.Provider)) {
			continue
		}
		if e.InputLeavesOutCache {
			switch c.bearingOf(e, Input, len(e.Input) > 0, CacheRead) {
			case disjoint:
				f.Written.In += f.Written.Cache()
			case understated:
				f.CacheApart = true
			}
		}
		if e.OutputLeavesOutReasoning {
			switch c.bearingOf(e, Output, len(e.Output) > 0, Reasoning) {
			case disjoint:
				f.Written.Out += f.Written.Reasoning
			case understated:
				f.ReasoningApart = true
			}
		}
	}
}

// bearing is what a dialect that leaves a detail out of a count means for a span.
type bearing uint8

const (
	unaffected  bearing = iota
	disjoint            // the keys are its own, and are defined that way
	understated         // the key is defined to include the detail
)

func (c *clues) bearingOf(e *emitter, count Meaning, namesCount bool, detail Meaning) bearing {
	isFromEmitter := func(m Meaning) bool { return c.has(m) && c.sources[m].emitter == e }
	switch {
	case namesCount && !isFromEmitter(count), !namesCount && e.Scope == "" && !isFromEmitter(detail):
		return unaffected
	case namesCount && !strings.HasPrefix(c.sources[count].key, UsagePrefix):
		return disjoint
	default:
		return understated
	}
}

// rewrote reports whether an earlier guard has changed the span's figures.
func (e *Earlier) rewrote(c *clues) bool {
	return e != nil && (e.Own || e.MadeWhole || len(e.Violations) > 0 && c.has(Input) && c.counts[Input]+c.counts[Output] == 0)
}

func (t *Table) readEarlier(s *Source, prefix string) *Earlier {
	e := new(Earlier)
	var moved []attribute.KeyValue
	for i := range s.Attributes {
		kv := &s.Attributes[i]
		if name, ok := strings.CutPrefix(string(kv.Key), prefix); ok {
			// A standard key has lost its own prefix, and any other has kept it.
			moved = append(moved, attribute.KeyValue{Key: attribute.Key(UsagePrefix + name), Value: kv.Value},
				attribute.KeyValue{Key: attribute.Key(name), Value: kv.Value})
		} else if strings.HasPrefix(string(kv.Key), "genaiguard.") {
			e.readMark(kv)
		}
	}
	var c clues
	c.gather(t, moved, s.Scope, false)
	e.Moved = c.figures()
	return e
}

func (e *Earlier) readMark(kv *attribute.KeyValue) {
	count, valid := ParseCount(&kv.Value)
	if !valid {
		count = 0
	}
	switch kv.Key {
	case Violations:
		e.Violations = Strings(&kv.Value)
	case UnattributedInput:
		e.Unattributed.In = count
	case UnattributedOutput:
		e.Unattributed.Out = count
	case CreditedInput:
		e.Credited.In = count
	case CreditedOutput:
		e.Credited.Out = count
	case OriginalInput, OriginalOutput:
		e.MadeWhole = true
	case DuplicateOf:
		e.DuplicateOf, _ = trace.SpanIDFromHex(text(&kv.Value)) // zero if malformed
	case OwnUsage:
		e.Own = isTrue(&kv.Value)
	case TraceAccounting:
		e.Accounting = text(&kv.Value)
	case TraceInput, TraceOutput:
		e.HasTotal = true
	}
}
