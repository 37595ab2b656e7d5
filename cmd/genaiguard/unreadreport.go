package main

import (
	"fmt"
	"io"
)

// writeUnread ends with the dialects, so that all from their first line on is a file for --dialects.
func writeUnread(w io.Writer, f *findings) {
	if len(f.unread) == 0 {
		return
	}
	fmt.Fprintf(w, "\n%s:\n", unreadHeadline(f))
	for _, scope := range f.unread {
		fmt.Fprintf(w, "  %v\n", scope)
	}
	fmt.Fprintf(w, "To read them, check this guess, save it to a file and add --dialects FILE:\n\n%s", f.unread.YAML())
}

func unreadHeadline(f *findings) string {
	if f.readsNothing() {
		return "Nothing was counted, yet these keys look like token counts and are not read"
	}
	return "These keys look like token counts and are not read, so the total may be too low"
}
