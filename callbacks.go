package genaiguard

import (
	"fmt"
	"runtime"

	"go.opentelemetry.io/otel"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

func (c *config) callHandler(v Violation) {
	defer func() { reportPanic("the violation handler", recover()) }()
	c.handler(v)
}

func (c *config) isRemoteEcho(span sdktrace.ReadOnlySpan) bool {
	defer func() { reportPanic("the WithRemoteUsage function", recover()) }()
	return c.remoteUsage(span)
}

// reportPanic turns a panic in the application's code into an error. Only the
// runtime's own text is quoted: any other value may hold a prompt.
func reportPanic(who string, recovered any) {
	switch value := recovered.(type) {
	case nil:
	case runtime.Error:
		otel.Handle(fmt.Errorf("genaiguard: %s panicked: %w", who, value))
	default:
		otel.Handle(fmt.Errorf("genaiguard: %s panicked with a value of type %T", who, value))
	}
}
