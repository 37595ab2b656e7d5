package tracefile

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/genaiguard/genaiguard/cmd/genaiguard/internal/spanrow"
)

// A message of OTLP's trace.proto, with its commonest fields first.
type message []field

// A field has either a scalar type or a message type.
type field struct {
	name     string
	number   protowire.Number
	repeated bool
	scalar   *scalar
	message  *message
}

func one(name string, number protowire.Number, s *scalar) field {
	return field{name: name, number: number, scalar: s}
}

func object(name string, number protowire.Number, m *message) field {
	return field{name: name, number: number, message: m}
}

func list(f field) field {
	f.repeated = true
	return f
}

var (
	resourceSpansField = list(object("resourceSpans", 1, &message{
		object("resource", 1, &resourceMessage),
		list(object("scopeSpans", 2, &scopeSpansMessage)),
		one("schemaUrl", 3, stringType),
		// OTLP's name until 2022, which Grafana still writes.
		list(object("instrumentationLibrarySpans", 2, &scopeSpansMessage)),
	}))
	resourceMessage = message{
		list(object("attributes", 1, &keyValueMessage)),
		one("droppedAttributesCount", 2, countType),
		list(object("entityRefs", 3, &message{
			one("schemaUrl", 1, stringType),
			one("type", 2, stringType),
			list(one("idKeys", 3, stringType)),
			list(one("descriptionKeys", 4, stringType)),
		})),
	}
	scopeSpansMessage = message{
		object("scope", 1, &scopeMessage),
		list(object("spans", 2, &spanMessage)),
		one("schemaUrl", 3, stringType),
		object("instrumentationLibrary", 1, &scopeMessage),
	}
	scopeMessage = message{
		one("name", 1, stringType),
		one("version", 2, stringType),
		list(object("attributes", 3, &keyValueMessage)),
		one("droppedAttributesCount", 4, countType),
	}
	spanMessage = message{
		one("traceId", 1, traceIDType),
		one("spanId", 2, spanIDType),
		one("parentSpanId", 4, spanIDType),
		one("name", 5, stringType),
		one("kind", 6, enum("SPAN_KIND_", "UNSPECIFIED", "INTERNAL", "SERVER", "CLIENT", "PRODUCER", "CONSUMER")),
		one("startTimeUnixNano", 7, timeType),
		one("endTimeUnixNano", 8, timeType),
		list(object("attributes", 9, &keyValueMessage)),
		object("status", 15, &message{
			one("message", 2, stringType),
			one("code", 3, enum("STATUS_CODE_", "UNSET", "OK", "ERROR")),
		}),
		one("flags", 16, flagsType),
		list(object("events", 11, &eventMessage)),
		list(object("links", 13, &linkMessage)),
		one("traceState", 3, stringType),
		one("droppedAttributesCount", 10, countType),
		one("droppedEventsCount", 12, countType),
		one("droppedLinksCount", 14, countType),
	}
	eventMessage = message{
		one("timeUnixNano", 1, timeType),
		one("name", 2, stringType),
		list(object("attributes", 3, &keyValueMessage)),
		one("droppedAttributesCount", 4, countType),
	}
	linkMessage = message{
		one("traceId", 1, traceIDType),
		one("spanId", 2, spanIDType),
		one("traceState", 3, stringType),
		list(object("attributes", 4, &keyValueMessage)),
		one("droppedAttributesCount", 5, countType),
		one("flags", 6, flagsType),
	}
	keyValueMessage = message{one("key", 1, stringType), object("value", 2, &anyValueMessage)}
	anyValueMessage message
)

// A value contains itself, which no initialiser can say.
func init() {
	anyValueMessage = message{
		one("stringValue", 1, stringType),
		one("intValue", 3, intType),
		one("boolValue", 2, boolType),
		one("doubleValue", 4, doubleType),
		object("arrayValue", 5, &message{list(object("values", 1, &anyValueMessage))}),
		object("kvlistValue", 6, &message{list(object("values", 1, &keyValueMessage))}),
		one("bytesValue", 7, bytesType),
	}
}

// lookUp takes traceId, trace_id and TraceID for one name. It returns nil for a field that OTLP does not have.
func (m message) lookUp(name []byte) *field {
	for i := range m {
		if m[i].name == string(name) {
			return &m[i]
		}
	}
	folded := fold(name)
	if i := slices.IndexFunc(m, func(f field) bool { return strings.EqualFold(f.name, folded) }); i >= 0 {
		return &m[i]
	}
	return nil
}

func fold(name []byte) string { return spanrow.Fold(string(name)) }

func (f *field) mustBe(want string) error { return fmt.Errorf("%q must be %s", f.name, want) }
