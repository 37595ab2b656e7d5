// Package receiver stands in for a backend on loopback. It is a module of its own,
// which keeps protobuf out of the library's.
package receiver

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

const (
	// TracesPath is where spans are accepted.
	TracesPath = "/v1/traces"
	// Authorization is the header value that a request must have.
	Authorization = "Bearer example"
)

// Receiver keeps the spans that reach it over OTLP/HTTP.
type Receiver struct {
	*httptest.Server

	mu    sync.Mutex
	spans tracetest.SpanStubs
}

// Start starts a receiver. The caller must Close it.
func Start() *Receiver {
	r := &Receiver{}
	mux := http.NewServeMux()
	mux.HandleFunc("POST "+TracesPath, r.export)
	r.Server = httptest.NewServer(mux)
	return r
}

// Spans returns what has arrived so far.
func (r *Receiver) Spans() tracetest.SpanStubs {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.spans)
}

func (r *Receiver) export(w http.ResponseWriter, request *http.Request) {
	if request.Header.Get("Authorization") != Authorization {
		http.Error(w, "wrong token", http.StatusUnauthorized)
		return
	}
	var batch collectorpb.ExportTraceServiceRequest
	body, err := io.ReadAll(request.Body)
	if err == nil {
		err = proto.Unmarshal(body, &batch)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, resource := range batch.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			for _, span := range scope.GetSpans() {
				r.spans = append(r.spans, stubOf(span))
			}
		}
	}
}

// stubOf keeps what the examples sum and print.
func stubOf(span *tracepb.Span) tracetest.SpanStub {
	spanContext := func(spanID []byte) trace.SpanContext {
		var config trace.SpanContextConfig
		copy(config.TraceID[:], span.GetTraceId())
		copy(config.SpanID[:], spanID)
		return trace.NewSpanContext(config)
	}
	stub := tracetest.SpanStub{
		Name:        span.GetName(),
		SpanContext: spanContext(span.GetSpanId()),
		Parent:      spanContext(span.GetParentSpanId()),
		StartTime:   time.Unix(0, int64(span.GetStartTimeUnixNano())),
	}
	for _, kv := range span.GetAttributes() {
		key := attribute.Key(kv.GetKey())
		switch value := kv.GetValue().GetValue().(type) {
		case *commonpb.AnyValue_IntValue:
			stub.Attributes = append(stub.Attributes, key.Int64(value.IntValue))
		case *commonpb.AnyValue_StringValue:
			stub.Attributes = append(stub.Attributes, key.String(value.StringValue))
		case *commonpb.AnyValue_ArrayValue:
			var items []string
			for _, item := range value.ArrayValue.GetValues() {
				items = append(items, item.GetStringValue())
			}
			stub.Attributes = append(stub.Attributes, key.StringSlice(items))
		}
	}
	return stub
}
