package tracefile

// Filter names the span attributes and events that the caller needs, so that the rest, mostly
// message content, need not be decoded. Others may still be passed on, and resources
// and scopes always are, whole. A nil func keeps all.
// The funcs are called from several goroutines.
type Filter struct {
	Attribute func(key string) bool
	Event     func(name string) bool
}

// nameFilter remembers its answers, as a file repeats a few names.
type nameFilter struct {
	keep    func(string) bool
	answers map[string]bool
}

func (f *nameFilter) keeps(name []byte) bool {
	if f.keep == nil {
		return true
	}
	kept, known := f.answers[string(name)]
	if !known {
		const maxAnswers = 1024
		if f.answers == nil || len(f.answers) >= maxAnswers {
			f.answers = map[string]bool{}
		}
		kept = f.keep(string(name))
		f.answers[string(name)] = kept
	}
	return kept
}
