package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

type usage struct {
	Input  int64 `json:"input_tokens"`
	Output int64 `json:"output_tokens"`
}

// findings is what one of the Collector's output files shows.
type findings struct {
	spans    int
	plainSum usage
	// What `genaiguard check` says of the file.
	checked  usage
	exitCode int
}

func (s setup) verify(ctx context.Context, billed usage) error {
	unguarded, err := s.examine(ctx, "unguarded.jsonl")
	if err != nil {
		return err
	}
	guarded, err := s.examine(ctx, "traces.jsonl")
	if err != nil {
		return err
	}
	log.Printf("Billed                 %+v", billed)
	log.Printf("Without the processor  %+v", unguarded)
	log.Printf("With the processor     %+v", guarded)

	if unguarded.plainSum.Input <= billed.Input || unguarded.checked != billed || unguarded.exitCode != 1 {
		return errors.New("without the processor, want an inflated sum that the command finds and corrects")
	}
	if want := (findings{spans: unguarded.spans, plainSum: billed, checked: billed}); guarded != want {
		return fmt.Errorf("with the processor, want %+v", want)
	}
	return nil
}

func (s setup) examine(ctx context.Context, file string) (f findings, err error) {
	lines, err := os.ReadFile(filepath.Join(s.work, file))
	if err != nil {
		return f, err
	}
	for line := range bytes.Lines(lines) {
		td, err := new(ptrace.JSONUnmarshaler).UnmarshalTraces(line)
		if err != nil {
			return f, fmt.Errorf("%s: %w", file, err)
		}
		f.add(td)
	}

	check := command(ctx, s.work, filepath.Join(s.work, "genaiguard"), "check", "--format", "json", file)
	output, checkErr := check.Output()
	var report struct {
		Total usage `json:"total"`
	}
	if err := json.Unmarshal(output, &report); err != nil {
		return f, fmt.Errorf("genaiguard check %s: %w", file, errors.Join(checkErr, err))
	}
	f.checked, f.exitCode = report.Total, check.ProcessState.ExitCode()
	return f, nil
}

// add sums td as a backend would, with none of the guard's code.
func (f *findings) add(td ptrace.Traces) {
	f.spans += td.SpanCount()
	for _, resource := range td.ResourceSpans().All() {
		for _, scope := range resource.ScopeSpans().All() {
			for _, span := range scope.Spans().All() {
				if count, ok := span.Attributes().Get("gen_ai.usage.input_tokens"); ok {
					f.plainSum.Input += count.Int()
				}
				if count, ok := span.Attributes().Get("gen_ai.usage.output_tokens"); ok {
					f.plainSum.Output += count.Int()
				}
			}
		}
	}
}
