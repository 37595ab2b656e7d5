// Package receiver takes OTLP over HTTP and gRPC on one loopback port. With one port, one
// endpoint suits an exporter whichever protocol its code has chosen.
package receiver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/genaiguard/genaiguard/cmd/genaiguard/internal/tracefile"
)

const (
	host = "127.0.0.1"
	// maxRequestBytes counts a request once it is decompressed.
	maxRequestBytes = 64 << 20
	// closeGrace is for the requests of processes that outlive their parent.
	closeGrace = 5 * time.Second
)

var (
	errTooLarge = fmt.Errorf("it is larger than the limit of %d MiB; lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE", maxRequestBytes>>20)
	errClosed   = errors.New("it came after the command had ended")
)

// Receiver passes traces on, and drops logs and metrics.
type Receiver struct {
	url    string
	server http.Server

	mu       sync.Mutex
	consume  func(ptrace.Traces) // nil once closed
	refusals Refusals
}

// Refusals tells of the requests whose spans were not passed on.
type Refusals struct {
	Count int
	// First says why, and quotes nothing of the request.
	First error
}

// Start listens on a free port. It calls consume for one request at a time.
func Start(consume func(ptrace.Traces)) (*Receiver, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		return nil, err
	}
	r := &Receiver{url: "http://" + listener.Addr().String(), consume: consume}
	r.server.Handler = byProtocol(r.grpcHandler(), r.httpHandler())
	r.server.Protocols = new(http.Protocols)
	r.server.Protocols.SetHTTP1(true)
	r.server.Protocols.SetUnencryptedHTTP2(true)
	go func() {
		if err := r.server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			r.refuse(err)
		}
	}()
	return r, nil
}

func byProtocol(grpc, plain http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		if strings.HasPrefix(request.Header.Get("Content-Type"), "application/grpc") {
			grpc.ServeHTTP(w, request)
		} else {
			plain.ServeHTTP(w, request)
		}
	}
}

// Close waits for the requests that are under way. After it, consume is not called again.
func (r *Receiver) Close() Refusals {
	ctx, cancel := context.WithTimeout(context.Background(), closeGrace)
	defer cancel()
	if r.server.Shutdown(ctx) != nil {
		_ = r.server.Close() // its only error is from the listener, which is closed
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.consume = nil
	return r.refusals
}

func (r *Receiver) accept(traces ptrace.Traces) error {
	if err := tracefile.RequireIDs(traces); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.consume == nil {
		return errClosed
	}
	r.consume(traces)
	return nil
}

func (r *Receiver) refuse(cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.refusals.Count == 0 {
		r.refusals.First = cause
	}
	r.refusals.Count++
}
