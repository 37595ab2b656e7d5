package pdataspan

import (
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/otel/attribute"
)

func keyValuesOf(m pcommon.Map) []attribute.KeyValue {
	fields := make([]attribute.KeyValue, 0, m.Len())
	for key, value := range m.All() {
		fields = append(fields, attribute.KeyValue{Key: attribute.Key(key), Value: valueOf(value)})
	}
	return fields
}

func valueOf(v pcommon.Value) attribute.Value {
	switch v.Type() {
	case pcommon.ValueTypeStr:
		return attribute.StringValue(v.Str())
	case pcommon.ValueTypeInt:
		return attribute.Int64Value(v.Int())
	case pcommon.ValueTypeDouble:
		return attribute.Float64Value(v.Double())
	case pcommon.ValueTypeBool:
		return attribute.BoolValue(v.Bool())
	case pcommon.ValueTypeBytes:
		return attribute.ByteSliceValue(v.Bytes().AsRaw())
	case pcommon.ValueTypeMap:
		return attribute.MapValue(keyValuesOf(v.Map())...)
	case pcommon.ValueTypeSlice:
		items := make([]attribute.Value, v.Slice().Len())
		for i, item := range v.Slice().All() {
			items[i] = valueOf(item)
		}
		return attribute.SliceValue(items...)
	default:
		return attribute.Value{}
	}
}

// setValue writes whatever valueOf returns, and the string lists that the guard adds.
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
