package tracefile

import (
	"io"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

// WriteJSON writes one document as a line of OTLP/JSON.
func WriteJSON(w io.Writer, traces ptrace.Traces) error {
	text, err := new(ptrace.JSONMarshaler).MarshalTraces(traces)
	if err != nil {
		return err
	}
	if _, err := w.Write(text); err != nil {
		return err
	}
	_, err = io.WriteString(w, "\n")
	return err
}

// WriteProtobuf writes one document as OTLP protobuf. Several in a row read as one message.
func WriteProtobuf(w io.Writer, traces ptrace.Traces) error {
	message, err := new(ptrace.ProtoMarshaler).MarshalTraces(traces)
	if err != nil {
		return err
	}
	_, err = w.Write(message)
	return err
}
