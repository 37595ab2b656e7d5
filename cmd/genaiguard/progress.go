package main

import (
	"fmt"
	"io"
	"sync/atomic"
	"time"
)

// progress tells of a pass over the inputs once it has run for a second. On a terminal it redraws
// one line; in a log it adds a line now and then.
type progress struct {
	w        io.Writer
	verb     string
	terminal bool
	total    int64 // zero when a stream hides it
	read     atomic.Int64
	due      time.Time
	drawn    bool
}

const clearLine = "\r\x1b[K"

func newProgress(w io.Writer, verb string, inputs []*input) *progress {
	p := &progress{w: w, verb: verb, terminal: isTerminal(w), due: time.Now().Add(time.Second)}
	for _, in := range inputs {
		if !in.isFile {
			p.total = 0
			break
		}
		p.total += in.info.Size()
	}
	return p
}

// Write counts the bytes read. It may be called from any goroutine.
func (p *progress) Write(data []byte) (int, error) {
	p.read.Add(int64(len(data)))
	return len(data), nil
}

func (p *progress) show() {
	now := time.Now()
	if now.Before(p.due) {
		return
	}
	text := fmt.Sprintf("genaiguard: %s %s MB", p.verb, grouped(p.read.Load()/1e6))
	if p.total > 0 {
		text += fmt.Sprintf(" of %s MB", grouped(p.total/1e6))
	}
	if p.terminal {
		fmt.Fprint(p.w, clearLine, text)
		p.due, p.drawn = now.Add(200*time.Millisecond), true
	} else {
		fmt.Fprintln(p.w, text)
		p.due = now.Add(10 * time.Second)
	}
}

func (p *progress) clear() {
	if p.drawn {
		fmt.Fprint(p.w, clearLine)
		p.drawn = false
	}
}
