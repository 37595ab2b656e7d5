package genaiguardprocessor

import (
	"context"
	"slices"
	"testing"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/collector/genaiguardprocessor/pdataspan"
)

// throughSDKGuards returns td as it would arrive had each of its services run the
// SDK with a guard.
func throughSDKGuards(t *testing.T, td ptrace.Traces) ptrace.Traces {
	td = copyOf(td)
	services := map[string]*service{}
	for _, resource := range td.ResourceSpans().All() {
		name := ""
		if value, ok := resource.Resource().Attributes().Get("service.name"); ok {
			name = value.Str()
		}
		if services[name] == nil {
			services[name] = &service{byID: map[trace.SpanID]*replayedSpan{}}
		}
		for _, scope := range resource.ScopeSpans().All() {
			for _, span := range scope.Spans().All() {
				var converter pdataspan.Converter
				converter.Enter(resource.Resource(), scope.Scope())
				s := &replayedSpan{Span: converter.Span(span, scope.Scope().Name()), source: span}
				services[name].spans, services[name].byID[s.SpanID] = append(services[name].spans, s), s
			}
		}
	}
	for _, s := range services {
		s.replay(t)
	}
	return td
}

type replayedSpan struct {
	genaiguard.Span
	source ptrace.Span
	live   trace.Span
}

// service is one process. It is the SDK's id generator, to keep the recorded ids.
type service struct {
	spans    []*replayedSpan // in the order in which they ended
	byID     map[trace.SpanID]*replayedSpan
	provider *sdktrace.TracerProvider
	starting *replayedSpan
}

func (s *service) NewIDs(context.Context) (trace.TraceID, trace.SpanID) {
	return s.starting.TraceID, s.starting.SpanID
}

func (s *service) NewSpanID(context.Context, trace.TraceID) trace.SpanID { return s.starting.SpanID }

func (s *service) replay(t *testing.T) {
	recorder := tracetest.NewSpanRecorder()
	guard := genaiguard.New(recorder, genaiguard.WithViolationHandler(func(genaiguard.Violation) {}))
	s.provider = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(guard), sdktrace.WithIDGenerator(s))
	byStart := slices.SortedStableFunc(slices.Values(s.spans), func(a, b *replayedSpan) int { return a.Start.Compare(b.Start) })
	for _, span := range s.spans {
		for ; len(byStart) > 0 && byStart[0].Start.Before(span.End); byStart = byStart[1:] {
			s.start(byStart[0])
		}
		s.start(span)
		span.live.End(trace.WithTimestamp(span.End))
	}
	must(t, s.provider.Shutdown(t.Context()))
	equal(t, "spans out of the SDK guard", len(recorder.Ended()), len(s.spans))
	for _, ended := range recorder.Ended() {
		s.byID[ended.SpanContext().SpanID()].overwrite(t, ended.Attributes())
	}
}

func (s *service) start(span *replayedSpan) {
	if span.live != nil {
		return
	}
	ctx := context.Background()
	if parent := s.byID[span.ParentID]; parent != nil {
		s.start(parent)
		ctx = trace.ContextWithSpan(ctx, parent.live)
	} else if span.ParentID.IsValid() {
		ctx = trace.ContextWithRemoteSpanContext(ctx, trace.NewSpanContext(trace.SpanContextConfig{
			TraceID: span.TraceID, SpanID: span.ParentID, TraceFlags: trace.FlagsSampled,
		}))
	}
	s.starting = span
	tracer := s.provider.Tracer(span.Scope, trace.WithInstrumentationVersion(span.ScopeVersion))
	_, span.live = tracer.Start(ctx, span.Name, trace.WithTimestamp(span.Start), trace.WithAttributes(span.Attributes...))
	for _, event := range span.Events {
		span.live.AddEvent(event.Name, trace.WithAttributes(event.Attributes...))
	}
	if span.Failed {
		span.live.SetStatus(codes.Error, "")
	}
}

// overwrite gives the recorded span the changes that the guard made.
func (s *replayedSpan) overwrite(t *testing.T, guarded []attribute.KeyValue) {
	for _, kv := range s.Attributes {
		if !slices.Contains(guarded, kv) {
			s.source.Attributes().Remove(string(kv.Key))
		}
	}
	for _, kv := range guarded {
		if !slices.Contains(s.Attributes, kv) {
			put(t, s.source.Attributes().PutEmpty(string(kv.Key)), kv.Value)
		}
	}
}

func put(t *testing.T, to pcommon.Value, v attribute.Value) {
	if v.Type() != attribute.STRINGSLICE {
		must(t, to.FromRaw(v.AsInterface()))
		return
	}
	list := to.SetEmptySlice()
	for _, item := range v.AsStringSlice() {
		list.AppendEmpty().SetStr(item)
	}
}
