package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/genaiguard/genaiguard/cmd/genaiguard/internal/tracefile"
)

// A reading is what a pass over the inputs found besides spans.
type reading struct {
	otherSignals, otherLines int
	// skipped has the names of the files in folders that are no trace files.
	skipped   map[string]bool
	skipNotes []string
	// gaps says why spans are known to be missing.
	gaps []string
}

func (r *reading) hasSkipped(in *input) bool { return r.skipped[in.name] }

func gatherInputs(ctx context.Context, g *gatherer, inputs []*input, c console) (*reading, error) {
	read, err := readAll(ctx, inputs, g.needs(), newProgress(c.err, "read", inputs), func(document ptrace.Traces) error {
		g.add(document)
		return nil
	})
	if err != nil {
		return nil, err
	}
	read.writeNotes(c)
	// A gate that was given nothing must not pass.
	switch {
	case !g.isEmpty():
		return read, nil
	case len(read.gaps) > 0:
		return nil, errors.New(read.gaps[0])
	case len(inputs) == 1:
		return nil, about(inputs[0].name, errors.New("it holds no spans"))
	}
	return nil, errors.New("no input holds a span")
}

func (r *reading) writeNotes(c console) {
	const maxSkipNotes = 10
	for _, note := range r.skipNotes[:min(len(r.skipNotes), maxSkipNotes)] {
		c.notef("skipped %s", note)
	}
	if rest := len(r.skipNotes) - maxSkipNotes; rest > 0 {
		c.notef("skipped %s with no traces", plural(rest, "more file"))
	}
	if r.otherSignals > 0 {
		c.notef("skipped %s of logs or metrics", plural(r.otherSignals, "document"))
	}
	if r.otherLines > 0 {
		c.notef("skipped %s of other output among a console exporter's spans", plural(r.otherLines, "line"))
	}
}

func readAll(ctx context.Context, inputs []*input, keep tracefile.Filter, p *progress, each func(ptrace.Traces) error) (*reading, error) {
	defer p.clear()
	read := &reading{skipped: map[string]bool{}}
	for _, in := range inputs {
		r, err := in.open()
		if err != nil {
			return nil, about(in.name, err)
		}
		var eachErr error
		summary, err := tracefile.Read(ctx, io.TeeReader(r, p), keep, func(document ptrace.Traces) error {
			p.show()
			eachErr = each(document)
			return eachErr
		})
		closeErr := r.Close()
		switch {
		case eachErr != nil:
			return nil, eachErr
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		}
		if err := cmp.Or(read.record(in, summary, err), closeErr); err != nil {
			return nil, about(in.name, err)
		}
	}
	return read, nil
}

// record notes how the reading of one input ended. It returns err if the run cannot go on without the rest of it.
func (r *reading) record(in *input, summary tracefile.Summary, err error) error {
	r.otherSignals += summary.OtherSignals
	r.otherLines += summary.OtherLines
	if summary.PartialTraces > 0 {
		r.gaps = append(r.gaps, fmt.Sprintf("%s: Tempo marks %s as PARTIAL", in.name, plural(summary.PartialTraces, "trace")))
	}
	found, isForeign := summary.Foreign(err)
	switch {
	case isForeign && in.inFolder:
		r.skipped[in.name] = true
		r.skipNotes = append(r.skipNotes, in.name+": "+found)
	case errors.Is(err, tracefile.ErrCut) && (summary.HasWholeRecord || in.inFolder):
		r.gaps = append(r.gaps, about(in.name, err).Error())
	default:
		return err
	}
	return nil
}
