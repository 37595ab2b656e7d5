package genaiguard

import (
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/genaiguard/genaiguard/internal/spanfacts"
)

// Span is a finished span from any source.
type Span struct {
	TraceID trace.TraceID
	// ParentID is zero for the root of a trace.
	SpanID, ParentID trace.SpanID
	// RemoteParent says that the parent is in another process.
	RemoteParent bool
	// Scope is the name of the instrumentation scope.
	Name, Scope, ScopeVersion string
	// Resource tells processes apart, whose clocks may differ. It may be nil.
	Resource   *resource.Resource
	Start, End time.Time
	// Failed says that the span's status is Error.
	Failed bool
	// Unsampled says that the span was recorded but will not be exported.
	Unsampled bool
	// RemoteUsage marks an echo of usage that another process exports.
	RemoteUsage bool
	Attributes  []attribute.KeyValue
	Events      []sdktrace.Event
	// Dropped says that the span lost attributes or events to a limit.
	Dropped bool
	// Incomplete says that spans beneath it may have gone elsewhere. Unless it is
	// a model call, usage that it keeps is then ambiguous.
	Incomplete bool

	sdk sdktrace.ReadOnlySpan // for WithRemoteUsage
}

func (s *Span) source() spanfacts.Source {
	return spanfacts.Source{Name: s.Name, Scope: spanfacts.Scope{Name: s.Scope, Version: s.ScopeVersion}, Attributes: s.Attributes, Dropped: s.Dropped}
}

// SpanOf converts an ended SDK span.
func SpanOf(span sdktrace.ReadOnlySpan) Span {
	self, parent, scope := span.SpanContext(), span.Parent(), span.InstrumentationScope()
	return Span{
		TraceID: self.TraceID(), SpanID: self.SpanID(), ParentID: parent.SpanID(), RemoteParent: parent.IsRemote(),
		Name: span.Name(), Scope: scope.Name, ScopeVersion: scope.Version, Resource: span.Resource(),
		Start: span.StartTime(), End: span.EndTime(),
		Failed: span.Status().Code == codes.Error, Unsampled: !self.IsSampled(),
		Attributes: span.Attributes(), Events: span.Events(),
		Dropped: span.DroppedAttributes() > 0 || span.DroppedEvents() > 0,
		sdk:     span,
	}
}
