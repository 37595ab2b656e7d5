package tracefile

// Filter names the span attributes and events that the caller needs, so that the rest, mostly
// message content, need not be decoded. Others may still be passed on, and resources
// and scopes always are, whole. A nil func keeps all.
// The funcs are called from several goroutines.
type Filter struct {
	Attribute func(key string) bool
	Event     func(name string) bool
}
