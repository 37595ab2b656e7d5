package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

// realAgents has a planner and a remote sub-agent export from two processes, without and
// with SDK guards. The backend's sum must be their bill, and `genaiguard check` must agree.
func realAgents(ctx context.Context, c *collector) error {
	for _, dir := range []string{"e2e/agent", "../cmd/genaiguard"} {
		if err := goCommand(ctx, filepath.Join(c.sourceDir, dir), "build", "-o", c.workDir, "."); err != nil {
			return err
		}
	}
	// A second pipeline, without the processor, to compare with.
	err := c.start(ctx, "yaml:processors::genaiguard::wait_duration: 500ms", `yaml:{
		exporters: {file/guarded: {path: guarded.jsonl}, file/unguarded: {path: unguarded.jsonl}},
		service: {pipelines: {
			traces: {exporters: [otlp_http, file/guarded]},
			traces/unguarded: {receivers: [otlp], exporters: [file/unguarded]}}}}`)
	if err != nil {
		return err
	}
	var bill tally
	for _, guarded := range []bool{false, true} {
		billed, err := runAgents(ctx, c, guarded)
		if err != nil {
			return err
		}
		bill.Tokens = bill.Tokens.plus(billed)
	}
	accepted, err := c.metric(ctx, "otelcol_receiver_accepted_spans")
	if err != nil {
		return err
	}
	bill.Spans = int(accepted)
	if err := errors.Join(c.backend.await(ctx, bill, func() tally { return c.backend.all }), c.stop(os.Interrupt)); err != nil {
		return err
	}
	return compareFiles(ctx, c.workDir, bill)
}

// runAgents runs one trace across two processes, and returns what their models charged.
func runAgents(ctx context.Context, c *collector, guarded bool) (billed usage, err error) {
	ports, err := freePorts(1)
	if err != nil {
		return billed, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var bills [2]strings.Builder
	agent := func(role string, bill *strings.Builder) *exec.Cmd {
		cmd := command(ctx, c.workDir, filepath.Join(c.workDir, "agent"),
			"-collector", loopback(c.otlpPort), role, loopback(ports[0]), fmt.Sprint("-guard=", guarded))
		cmd.Stdout = bill
		return cmd
	}
	researcher := agent("-listen", &bills[0])
	if err := researcher.Start(); err != nil {
		return billed, err
	}
	if err = awaitListener(ctx, ports[0]); err == nil {
		err = agent("-call", &bills[1]).Run()
	}
	if err != nil {
		cancel()
	}
	if err := errors.Join(err, researcher.Wait()); err != nil {
		return billed, fmt.Errorf("running the agents: %w", err)
	}
	for i := range bills {
		var bill usage
		if _, err := fmt.Sscan(bills[i].String(), &bill.Input, &bill.Output); err != nil {
			return billed, fmt.Errorf("reading an agent's bill: %w", err)
		}
		billed = billed.plus(bill)
	}
	return billed, nil
}

// findings is what one of the Collector's output files shows.
type findings struct {
	plainSum tally
	// What `genaiguard check` says of the file.
	checked  usage
	exitCode int
}

func compareFiles(ctx context.Context, dir string, bill tally) error {
	unguarded, err := examine(ctx, dir, "unguarded.jsonl")
	if err != nil {
		return err
	}
	guarded, err := examine(ctx, dir, "guarded.jsonl")
	if err != nil {
		return err
	}
	log.Printf("Billed                 %+v", bill)
	log.Printf("Without the processor  %+v", unguarded)
	log.Printf("With the processor     %+v", guarded)

	if unguarded.plainSum.Tokens.Input <= bill.Tokens.Input || unguarded.checked != bill.Tokens || unguarded.exitCode != 1 {
		return errors.New("without the processor, want an inflated sum that the command finds and corrects")
	}
	if want := (findings{plainSum: bill, checked: bill.Tokens}); guarded != want {
		return fmt.Errorf("with the processor, want %+v", want)
	}
	return nil
}

func examine(ctx context.Context, dir, file string) (f findings, err error) {
	lines, err := os.ReadFile(filepath.Join(dir, file))
	if err != nil {
		return f, err
	}
	for line := range bytes.Lines(lines) {
		td, err := new(ptrace.JSONUnmarshaler).UnmarshalTraces(line)
		if err != nil {
			return f, fmt.Errorf("%s: %w", file, err)
		}
		for span := range spansOf(td) {
			f.plainSum = f.plainSum.plus(tally{1, usageOf(span)})
		}
	}

	check := command(ctx, dir, filepath.Join(dir, "genaiguard"), "check", "--format", "json", file)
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
