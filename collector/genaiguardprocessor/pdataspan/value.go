package pdataspan

import (
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/otel/attribute"
)

func keyValuesOf(m pcommon.Map) []attribute.KeyValue {
	fields := make([]attribute.KeyValue, 0, m.Len())
	for key, value := range m.All() {
		fields = appendField(fields, key, value)
	}
	return fields
}

func appendField(fields []attribute.KeyValue, key string, value pcommon.Value) []attribute.KeyValue {
	fields = append(fields, attribute.KeyValue{})
	field := &fields[len(fields)-1]
	field.Key = attribute.Key(key)
	readValue(&field.Value, value)
	return fields
}

// readValue leaves an empty value as it is. It writes in place, as copies of so large
// a struct would cost more than the rest.
func readValue(to *attribute.Value, v pcommon.Value) {
	switch v.Type() {
	case pcommon.ValueTypeStr:
		*to = attribute.StringValue(v.Str())
	case pcommon.ValueTypeInt:
		*to = attribute.Int64Value(v.Int())
	case pcommon.ValueTypeDouble:
		*to = attribute.Float64Value(v.Double())
	case pcommon.ValueTypeBool:
		*to = attribute.BoolValue(v.Bool())
	case pcommon.ValueTypeBytes:
		*to = attribute.ByteSliceValue(v.Bytes().AsRaw())
	case pcommon.ValueTypeMap:
		*to = attribute.MapValue(keyValuesOf(v.Map())...)
	case pcommon.ValueTypeSlice:
		items := make([]attribute.Value, v.Slice().Len())
		for i, item := range v.Slice().All() {
			readValue(&items[i], item)
		}
		*to = attribute.SliceValue(items...)
	}
}

// setValue writes whatever readValue reads, and the string lists that the guard adds.
func setValue(to pcommon.Value, v attribute.Value) {
	switch v.Type() {
	case attribute.STRING:
		to.SetStr(v.AsString())
	case attribute.INT64:
		to.SetInt(v.AsInt64())
	case attribute.FLOAT64:
		to.SetDouble(v.AsFloat64())
	case attribute.BOOL:
		to.SetBool(v.AsBool())
	case attribute.BYTESLICE:
		to.SetEmptyBytes().FromRaw(v.AsByteSlice())
	case attribute.MAP:
		fields := to.SetEmptyMap()
		for _, kv := range v.AsMap() {
			setValue(fields.PutEmpty(string(kv.Key)), kv.Value)
		}
	case attribute.SLICE:
		items := to.SetEmptySlice()
		for _, item := range v.AsSlice() {
			setValue(items.AppendEmpty(), item)
		}
	case attribute.STRINGSLICE:
		items := to.SetEmptySlice()
		for _, item := range v.AsStringSlice() {
			items.AppendEmpty().SetStr(item)
		}
	default:
		pcommon.NewValueEmpty().MoveTo(to)
	}
}
