package receiver

import (
	"errors"
	"io"
	"mime"
	"net/http"

	"github.com/klauspost/compress/gzip"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/genaiguard/genaiguard/cmd/genaiguard/internal/tracefile"
)

var (
	errContentType = errors.New("its Content-Type is neither application/x-protobuf nor application/json")
	errEncoding    = errors.New("its Content-Encoding is not gzip; set OTEL_EXPORTER_OTLP_COMPRESSION to gzip or none")
	errBrokenBody  = errors.New("its body is damaged or cut short")
)

// An encoding is one of OTLP's two. Success is the same empty response for every signal.
type encoding struct {
	decode  func([]byte) (ptrace.Traces, error)
	success string
}

var encodings = map[string]encoding{
	"application/x-protobuf": {tracefile.DecodeProtobuf, ""},
	"application/json":       {tracefile.DecodeJSON, "{}"},
}

func (r *Receiver) httpHandler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/traces", r.serveTraces)
	mux.HandleFunc("POST /{$}", r.serveTraces) // the trace endpoint has no path, which gRPC exporters would refuse
	mux.HandleFunc("POST /v1/logs", serveDropped)
	mux.HandleFunc("POST /v1/metrics", serveDropped)
	return mux
}

func (r *Receiver) serveTraces(w http.ResponseWriter, request *http.Request) {
	traces, err := decodeRequest(request)
	if err == nil {
		err = r.accept(traces)
	}
	if err != nil {
		r.refuse(err)
		http.Error(w, "genaiguard refused the request: "+err.Error(), statusOf(err))
		return
	}
	writeSuccess(w, request)
}

func serveDropped(w http.ResponseWriter, request *http.Request) {
	_, _ = io.CopyN(io.Discard, request.Body, maxRequestBytes) // a client that is still sending would miss the answer
	writeSuccess(w, request)
}

func writeSuccess(w http.ResponseWriter, request *http.Request) {
	w.Header().Set("Content-Type", mediaType(request))
	_, _ = io.WriteString(w, encodings[mediaType(request)].success) // the client may have left
}

func mediaType(request *http.Request) string {
	name, _, _ := mime.ParseMediaType(request.Header.Get("Content-Type")) // empty when malformed
	return name
}

func decodeRequest(request *http.Request) (ptrace.Traces, error) {
	e, known := encodings[mediaType(request)]
	if !known {
		return ptrace.Traces{}, errContentType
	}
	body, err := readBody(request)
	if err != nil {
		return ptrace.Traces{}, err
	}
	return e.decode(body)
}

func readBody(request *http.Request) (data []byte, err error) {
	body := request.Body
	switch request.Header.Get("Content-Encoding") {
	case "", "identity":
	case "gzip":
		if body, err = gzip.NewReader(body); err != nil {
			return nil, errBrokenBody
		}
	default:
		return nil, errEncoding
	}
	data, err = io.ReadAll(io.LimitReader(body, maxRequestBytes+1))
	switch {
	case err != nil:
		return nil, errBrokenBody
	case len(data) > maxRequestBytes:
		return nil, errTooLarge
	}
	return data, nil
}

func statusOf(err error) int {
	switch {
	case errors.Is(err, errTooLarge):
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, errContentType), errors.Is(err, errEncoding):
		return http.StatusUnsupportedMediaType
	}
	return http.StatusBadRequest
}
