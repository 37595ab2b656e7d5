package recorded

import (
	"context"
	"slices"

	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard"
)

// Player plays finished spans through a TracerProvider, with their own ids and times.
type Player struct {
	// LateAttributes sets a span's attributes just before it ends, not at its start.
	LateAttributes bool
	// StartAllFirst starts every span before any ends.
	StartAllFirst bool
	// FlushEach flushes the provider after every end.
	FlushEach bool
}

// script gives the provider the ids and the sampling decision of the next span.
type script struct{ next *genaiguard.Span }

func (s *script) NewIDs(context.Context) (trace.TraceID, trace.SpanID) {
	return s.next.TraceID, s.next.SpanID
}

func (s *script) NewSpanID(context.Context, trace.TraceID) trace.SpanID { return s.next.SpanID }

func (s *script) ShouldSample(sdktrace.SamplingParameters) sdktrace.SamplingResult {
	if s.next.Unsampled {
		return sdktrace.SamplingResult{Decision: sdktrace.RecordOnly}
	}
	return sdktrace.SamplingResult{Decision: sdktrace.RecordAndSample}
}

func (*script) Description() string { return "script" }

var noLimits = sdktrace.SpanLimits{
	AttributeValueLengthLimit: -1, AttributeCountLimit: -1, EventCountLimit: -1, AttributePerEventCountLimit: -1,
}

type spanKey struct {
	trace trace.TraceID
	span  trace.SpanID
}

// Play ends the spans in the order given, each after all that began before its
// end have started. It returns the provider, for the caller to shut down.
func (p Player) Play(spans []genaiguard.Span, processors ...sdktrace.SpanProcessor) *sdktrace.TracerProvider {
	var ids script
	options := []sdktrace.TracerProviderOption{sdktrace.WithIDGenerator(&ids), sdktrace.WithSampler(&ids), sdktrace.WithRawSpanLimits(noLimits)}
	for _, processor := range processors {
		options = append(options, sdktrace.WithSpanProcessor(processor))
	}
	provider := sdktrace.NewTracerProvider(options...)

	byID := map[spanKey]*genaiguard.Span{}
	var unstarted []*genaiguard.Span
	for i := range spans {
		byID[spanKey{spans[i].TraceID, spans[i].SpanID}] = &spans[i]
		unstarted = append(unstarted, &spans[i])
	}
	slices.SortStableFunc(unstarted, func(a, b *genaiguard.Span) int { return a.Start.Compare(b.Start) })

	live := map[*genaiguard.Span]trace.Span{}
	var start func(*genaiguard.Span) trace.Span
	start = func(s *genaiguard.Span) trace.Span {
		if live[s] != nil {
			return live[s]
		}
		ctx := context.Background()
		if parent := byID[spanKey{s.TraceID, s.ParentID}]; parent != nil {
			if ctx = trace.ContextWithSpan(ctx, start(parent)); s.RemoteParent {
				ctx = trace.ContextWithRemoteSpanContext(ctx, start(parent).SpanContext())
			}
		} else if s.ParentID.IsValid() {
			ctx = trace.ContextWithSpanContext(ctx, trace.NewSpanContext(
				trace.SpanContextConfig{TraceID: s.TraceID, SpanID: s.ParentID, Remote: s.RemoteParent}))
		}
		options := []trace.SpanStartOption{trace.WithTimestamp(s.Start)}
		if !p.LateAttributes {
			options = append(options, trace.WithAttributes(s.Attributes...))
		}
		ids.next = s
		_, live[s] = provider.Tracer(s.Scope, trace.WithInstrumentationVersion(s.ScopeVersion)).Start(ctx, s.Name, options...)
		return live[s]
	}

	for i := range spans {
		s := &spans[i]
		for len(unstarted) > 0 && (p.StartAllFirst || unstarted[0].Start.Before(s.End)) {
			start(unstarted[0])
			unstarted = unstarted[1:]
		}
		p.end(start(s), s)
		if p.FlushEach {
			_ = provider.ForceFlush(context.Background()) // callers who want rejections set a handler
		}
	}
	return provider
}

func (p Player) end(span trace.Span, s *genaiguard.Span) {
	if p.LateAttributes {
		span.SetAttributes(s.Attributes...)
	}
	for _, event := range s.Events {
		span.AddEvent(event.Name, trace.WithAttributes(event.Attributes...))
	}
	if s.Failed {
		span.SetStatus(codes.Error, "")
	}
	span.End(trace.WithTimestamp(s.End))
}
