package receiver

import (
	"context"
	"errors"
	"net/http"
	"strconv"

	"go.opentelemetry.io/collector/pdata/plog/plogotlp"
	"go.opentelemetry.io/collector/pdata/pmetric/pmetricotlp"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	_ "google.golang.org/grpc/encoding/gzip" // registers the decompressor
	"google.golang.org/grpc/status"
)

const exportTracesPath = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"

var errGRPCMessage = errors.New("its gRPC message is not OTLP traces with ids, plain or gzipped")

func (r *Receiver) grpcHandler() http.HandlerFunc {
	server := grpc.NewServer(grpc.MaxRecvMsgSize(maxRequestBytes))
	ptraceotlp.RegisterGRPCServer(server, &traceService{receiver: r})
	plogotlp.RegisterGRPCServer(server, &logService{})
	pmetricotlp.RegisterGRPCServer(server, &metricService{})
	return func(w http.ResponseWriter, request *http.Request) {
		server.ServeHTTP(w, request)
		if request.URL.Path != exportTracesPath {
			return
		}
		// gRPC refuses some messages before any service or interceptor sees them.
		code, _ := strconv.Atoi(w.Header().Get("Grpc-Status")) // absent when the client has left
		switch codes.Code(code) {
		case codes.ResourceExhausted:
			r.refuse(errTooLarge)
		case codes.InvalidArgument, codes.Internal, codes.Unimplemented:
			r.refuse(errGRPCMessage)
		}
	}
}

type traceService struct {
	ptraceotlp.UnimplementedGRPCServer
	receiver *Receiver
}

func (s *traceService) Export(_ context.Context, request ptraceotlp.ExportRequest) (ptraceotlp.ExportResponse, error) {
	if err := s.receiver.accept(request.Traces()); err != nil {
		return ptraceotlp.NewExportResponse(), status.Error(codes.InvalidArgument, err.Error())
	}
	return ptraceotlp.NewExportResponse(), nil
}

type logService struct {
	plogotlp.UnimplementedGRPCServer
}

func (*logService) Export(context.Context, plogotlp.ExportRequest) (plogotlp.ExportResponse, error) {
	return plogotlp.NewExportResponse(), nil
}

type metricService struct {
	pmetricotlp.UnimplementedGRPCServer
}

func (*metricService) Export(context.Context, pmetricotlp.ExportRequest) (pmetricotlp.ExportResponse, error) {
	return pmetricotlp.NewExportResponse(), nil
}
