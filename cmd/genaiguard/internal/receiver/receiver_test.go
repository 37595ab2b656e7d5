package receiver

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/plog/plogotlp"
	"go.opentelemetry.io/collector/pdata/pmetric/pmetricotlp"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

const (
	protobufType = "application/x-protobuf"
	jsonType     = "application/json; charset=utf-8"
)

func oneSpan(name string) ptraceotlp.ExportRequest {
	request := ptraceotlp.NewExportRequest()
	span := request.Traces().ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans().AppendEmpty()
	span.SetTraceID([16]byte{1})
	span.SetSpanID([8]byte{1})
	span.SetName(name)
	return request
}

func zipped(data []byte) []byte {
	var out bytes.Buffer
	w := must(gzip.NewWriterLevel(&out, gzip.BestSpeed))
	must(w.Write(data))
	return must(&out, w.Close()).Bytes()
}

// started returns the names of the spans received, which may be read after Close.
func started(t *testing.T) (*Receiver, *[]string) {
	var names []string
	r := must(Start(func(traces ptrace.Traces) {
		for _, resource := range traces.ResourceSpans().All() {
			names = append(names, resource.ScopeSpans().At(0).Spans().At(0).Name())
		}
	}))
	t.Cleanup(func() { r.Close() })
	return r, &names
}

func post(t *testing.T, url, contentType, encoding string, body []byte) string {
	request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, url, bytes.NewReader(body)))
	request.Header.Set("Content-Type", contentType)
	request.Header.Set("Content-Encoding", encoding)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	return fmt.Sprint(response.StatusCode, " ", string(must(io.ReadAll(response.Body))))
}

func dial(r *Receiver) *grpc.ClientConn {
	return must(grpc.NewClient(strings.TrimPrefix(r.url, "http://"), grpc.WithTransportCredentials(insecure.NewCredentials())))
}

func TestEveryProtocolIsTakenOnOnePort(t *testing.T) {
	r, names := started(t)
	answers := []string{
		post(t, r.url+"/v1/traces", protobufType, "", must(oneSpan("protobuf").MarshalProto())),
		post(t, r.url, jsonType, "", must(oneSpan("JSON").MarshalJSON())),
		post(t, r.url+"/v1/traces", protobufType, "gzip", zipped(must(oneSpan("gzip").MarshalProto()))),
		post(t, r.url+"/v1/traces", jsonType, "", []byte("{}")),
		post(t, r.url+"/v1/logs", jsonType, "", []byte(`{"resourceLogs":[]}`)),
		post(t, r.url+"/v1/metrics", protobufType, "", nil),
	}
	if diff := cmp.Diff([]string{"200 ", "200 {}", "200 ", "200 {}", "200 {}", "200 "}, answers); diff != "" {
		t.Errorf("answers (-want +got):\n%s", diff)
	}
	connection := dial(r)
	must(ptraceotlp.NewGRPCClient(connection).Export(t.Context(), oneSpan("gRPC")))
	must(ptraceotlp.NewGRPCClient(connection).Export(t.Context(), oneSpan("gzipped gRPC"), grpc.UseCompressor("gzip")))
	must(plogotlp.NewGRPCClient(connection).Export(t.Context(), plogotlp.NewExportRequest()))
	must(pmetricotlp.NewGRPCClient(connection).Export(t.Context(), pmetricotlp.NewExportRequest()))
	must(0, connection.Close())

	if got := r.Close(); got.Count != 0 {
		t.Errorf("refusals: %+v", got)
	}
	if diff := cmp.Diff([]string{"protobuf", "JSON", "gzip", "gRPC", "gzipped gRPC"}, *names); diff != "" {
		t.Errorf("spans (-want +got):\n%s", diff)
	}
}

func TestABadHTTPRequestIsRefusedCountedAndNotQuoted(t *testing.T) {
	for name, c := range map[string]struct{ contentType, encoding, body, code, cause string }{
		"type":       {"text/SECRET", "", "", "415", "Content-Type"},
		"encoding":   {jsonType, "SECRET", "", "415", "Content-Encoding"},
		"gzip":       {jsonType, "gzip", "SECRET", "400", "damaged"},
		"protobuf":   {protobufType, "", "\x0a\x7fSECRET", "400", "not OTLP trace protobuf"},
		"JSON":       {jsonType, "", `{"resourceSpans":["SECRET"]}`, "400", "must be an array of objects"},
		"two bodies": {jsonType, "", `{}{"SECRET":1}`, "400", "not one JSON object"},
		"no ids":     {jsonType, "", `{"resourceSpans":[{"scopeSpans":[{"spans":[{"name":"SECRET"}]}]}]}`, "400", "no trace id"},
		"too large":  {jsonType, "gzip", strings.Repeat(string(zipped(make([]byte, 1<<20))), 1000), "413", "limit of 64 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			r, names := started(t)
			answer := post(t, r.url+"/v1/traces", c.contentType, c.encoding, []byte(c.body))
			got := r.Close()
			if !strings.HasPrefix(answer, c.code) || !strings.Contains(answer, c.cause) || strings.Contains(answer, "SECRET") {
				t.Errorf("the answer is %q", answer)
			}
			if got.Count != 1 || !strings.Contains(answer, got.First.Error()) || len(*names) != 0 {
				t.Errorf("refusals %+v, spans %v", got, *names)
			}
		})
	}
}

func TestABadGRPCRequestIsRefusedAndCounted(t *testing.T) {
	r, names := started(t)
	connection := dial(r)
	client := ptraceotlp.NewGRPCClient(connection)
	_, tooLarge := client.Export(t.Context(), oneSpan(strings.Repeat("x", maxRequestBytes)))
	request := oneSpan("no id")
	request.Traces().ResourceSpans().At(0).ScopeSpans().At(0).Spans().At(0).SetSpanID([8]byte{})
	_, noID := client.Export(t.Context(), request)
	must(0, connection.Close())

	if status.Code(tooLarge) != codes.ResourceExhausted || status.Code(noID) != codes.InvalidArgument {
		t.Errorf("errors %v and %v", tooLarge, noID)
	}
	if got := r.Close(); got.Count != 2 || !errors.Is(got.First, errTooLarge) || len(*names) != 0 {
		t.Errorf("refusals %+v, and %d spans", got, len(*names))
	}
}

func TestTheEnvironmentNamesNoOtherDestination(t *testing.T) {
	for _, name := range []string{"ENDPOINT", "TRACES_ENDPOINT", "LOGS_ENDPOINT", "TRACES_INSECURE", "CERTIFICATE", "TRACES_CLIENT_KEY", "PROTOCOL"} {
		t.Setenv("OTEL_EXPORTER_OTLP_"+name, "the user's")
	}
	t.Setenv("no_proxy", "")
	t.Setenv("NO_PROXY", "example.com")
	r, _ := started(t)
	got := map[string]string{}
	for _, entry := range r.Environment() {
		name, value, _ := strings.Cut(entry, "=")
		if value == "the user's" || value == r.url || name == "OTEL_EXPORTER_OTLP_INSECURE" || strings.EqualFold(name, "no_proxy") {
			got[strings.TrimPrefix(name, "OTEL_EXPORTER_OTLP_")] = value
		}
	}
	want := map[string]string{
		"ENDPOINT": r.url, "TRACES_ENDPOINT": r.url, "INSECURE": "true", "PROTOCOL": "the user's",
		"no_proxy": "example.com,127.0.0.1", "NO_PROXY": "example.com,127.0.0.1",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
