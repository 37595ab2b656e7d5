package spanrow

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// setIDs keeps as an attribute an id that OTLP cannot hold, so that the span can be found in its backend.
func setIDs(span ptrace.Span, trace, self, parent string) {
	var traceID pcommon.TraceID
	var spanID, parentID pcommon.SpanID
	if !readID(traceID[:], trace) {
		span.Attributes().PutStr("export.trace_id", trace)
	}
	if !readID(spanID[:], self) {
		span.Attributes().PutStr("export.span_id", self)
	}
	readID(parentID[:], parent)
	span.SetTraceID(traceID)
	span.SetSpanID(spanID)
	span.SetParentSpanID(parentID)
}

func appendLink(span ptrace.Span, trace, target string) ptrace.SpanLink {
	var traceID pcommon.TraceID
	var spanID pcommon.SpanID
	readID(traceID[:], trace)
	readID(spanID[:], target)
	link := span.Links().AppendEmpty()
	link.SetTraceID(traceID)
	link.SetSpanID(spanID)
	return link
}

// readID reports whether the text is an OTLP id, or empty. Langfuse and Phoenix take any text
// for an id. That is hashed, so a parent and its children still meet.
func readID(id []byte, text string) bool {
	digits := strings.TrimPrefix(strings.TrimPrefix(text, "0x"), "tr-") // Python's prefix, and MLflow's
	decoded, err := hex.DecodeString(digits)
	if strings.HasSuffix(text, "=") {
		decoded, err = base64.StdEncoding.DecodeString(text)
	}
	if text == "" || err == nil && len(decoded) == len(id) {
		copy(id, decoded)
		return true
	}
	hash := sha256.Sum256([]byte(text))
	copy(id, hash[:])
	return false
}
