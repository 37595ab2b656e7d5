package genaiguardprocessor

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/cespare/xxhash/v2"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// fingerprint is a hash of all that a span says, by which a second copy is known.
// It is stored, so it must be the same in every run and release.
type fingerprint uint64

func fingerprintOfScope(resource ptrace.ResourceSpans, scope ptrace.ScopeSpans) fingerprint {
	return fingerprint(0).attributes(resource.Resource().Attributes()).
		text(scope.Scope().Name()).text(scope.Scope().Version()).attributes(scope.Scope().Attributes())
}

func (f fingerprint) span(s ptrace.Span) fingerprint {
	f = f.traceID(s.TraceID()).spanID(s.SpanID()).spanID(s.ParentSpanID()).text(s.Name()).text(s.TraceState().AsRaw()).
		word(uint64(s.StartTimestamp())).word(uint64(s.EndTimestamp())).word(uint64(s.Flags())).word(uint64(s.Kind())).
		word(uint64(s.Status().Code())).text(s.Status().Message()).attributes(s.Attributes()).
		word(uint64(s.DroppedAttributesCount())).word(uint64(s.DroppedEventsCount())).word(uint64(s.DroppedLinksCount()))
	for _, event := range s.Events().All() {
		f = f.text(event.Name()).word(uint64(event.Timestamp())).attributes(event.Attributes())
	}
	for _, link := range s.Links().All() {
		f = f.traceID(link.TraceID()).spanID(link.SpanID()).text(link.TraceState().AsRaw()).attributes(link.Attributes())
	}
	return f
}

// attributes does not depend on their order, which a sender need not keep.
func (f fingerprint) attributes(m pcommon.Map) fingerprint {
	var sum fingerprint
	for key, value := range m.All() {
		sum += fingerprint(0).text(key).value(value)
	}
	return f.word(uint64(sum))
}

func (f fingerprint) value(v pcommon.Value) fingerprint {
	kind := v.Type()
	f = f.word(uint64(kind))
	switch kind {
	case pcommon.ValueTypeStr:
		return f.text(v.Str())
	case pcommon.ValueTypeInt:
		return f.word(uint64(v.Int()))
	case pcommon.ValueTypeDouble:
		return f.word(math.Float64bits(v.Double()))
	case pcommon.ValueTypeMap:
		return f.attributes(v.Map())
	case pcommon.ValueTypeSlice:
		for _, item := range v.Slice().All() {
			f = f.value(item)
		}
		return f
	default:
		return f.text(v.AsString())
	}
}

func (f fingerprint) traceID(id pcommon.TraceID) fingerprint {
	return f.spanID(pcommon.SpanID(id[:8])).spanID(pcommon.SpanID(id[8:]))
}

func (f fingerprint) spanID(id pcommon.SpanID) fingerprint {
	return f.word(binary.LittleEndian.Uint64(id[:]))
}

func (f fingerprint) text(s string) fingerprint { return f.word(xxhash.Sum64String(s)) }

// word is one round of xxHash, whose streaming interface costs several times more.
func (f fingerprint) word(w uint64) fingerprint {
	const prime1, prime2 = 11400714785074694791, 14029467366897019727
	return fingerprint(bits.RotateLeft64(uint64(f)+w*prime2, 31) * prime1)
}
