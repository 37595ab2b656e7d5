// E2e builds a Collector from ../manifest.yaml and runs it on loopback. A planner
// and a remote sub-agent export to it. The run passes if a plain sum of the
// Collector's output is what their models charged, and `genaiguard check` agrees.
//
// From the top of the repository:
//
//	go run -C collector/e2e .
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const builder = "go.opentelemetry.io/collector/cmd/builder@v0.165.0"

func main() {
	log.SetFlags(0)
	if err := run(); err != nil {
		log.Fatal("FAIL: ", err)
	}
	log.Print("PASS")
}

func run() (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	here, err := os.Getwd()
	if err != nil {
		return err
	}
	work, err := os.MkdirTemp("", "genaiguard-e2e-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(work)) }()
	s := setup{collectorDir: filepath.Dir(here), work: work}

	log.Print("Building the Collector, the agents and the genaiguard command")
	if err := s.build(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	billed, err := s.export(ctx)
	if err != nil {
		return err
	}
	return s.verify(ctx, billed)
}

// setup says where the run's files are.
type setup struct{ collectorDir, work string }

func (s setup) build(ctx context.Context) error {
	for _, step := range []struct {
		dir  string
		args []string
	}{
		{".", []string{"run", builder, "--config", "manifest.yaml"}},
		{"e2e/agent", []string{"build", "-o", s.work, "."}},
		{"../cmd/genaiguard", []string{"build", "-o", s.work, "."}},
	} {
		if err := command(ctx, filepath.Join(s.collectorDir, step.dir), "go", step.args...).Run(); err != nil {
			return fmt.Errorf("go %v in %s: %w", step.args, step.dir, err)
		}
	}
	return nil
}

// export starts the Collector, runs the agents against it, and stops it.
func (s setup) export(ctx context.Context) (billed usage, err error) {
	ports, err := freePorts(3)
	if err != nil {
		return billed, err
	}
	otlp, metrics, researcher := ports[0], ports[1], ports[2]
	collector := command(ctx, s.work, filepath.Join(s.collectorDir, "_build", "otelcol-genaiguard"),
		"--config", filepath.Join(s.collectorDir, "config.yaml"),
		"--config", filepath.Join(s.collectorDir, "e2e", "overlay.yaml"))
	collector.Env = append(os.Environ(), "OTLP_PORT="+otlp, "METRICS_PORT="+metrics)
	if err := collector.Start(); err != nil {
		return billed, err
	}
	defer func() { err = errors.Join(err, collector.Process.Signal(os.Interrupt), collector.Wait()) }()
	if err := awaitListener(ctx, otlp); err != nil {
		return billed, err
	}

	log.Print("Running the agents without SDK guards: their spans leave once the trace is quiet")
	if err := s.runAgents(ctx, otlp, researcher, false, &billed); err != nil {
		return billed, err
	}
	if err := awaitMetric(ctx, metrics, "otelcol_processor_genaiguard_released_spans"); err != nil {
		return billed, err
	}
	log.Print("Running the agents with SDK guards: their spans leave at shutdown")
	err = s.runAgents(ctx, otlp, researcher, true, &billed)
	return billed, err
}

// runAgents runs one trace across two processes, and adds their bills to billed.
func (s setup) runAgents(ctx context.Context, otlp, port string, guarded bool, billed *usage) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var bills [2]strings.Builder
	agent := func(role string, bill *strings.Builder) *exec.Cmd {
		cmd := command(ctx, s.work, filepath.Join(s.work, "agent"),
			"-collector", loopback(otlp), role, loopback(port), fmt.Sprint("-guard=", guarded))
		cmd.Stdout = bill
		return cmd
	}
	researcher := agent("-listen", &bills[0])
	if err := researcher.Start(); err != nil {
		return err
	}
	err := awaitListener(ctx, port)
	if err == nil {
		err = agent("-call", &bills[1]).Run()
	}
	if err != nil {
		cancel()
	}
	if err := errors.Join(err, researcher.Wait()); err != nil {
		return fmt.Errorf("running the agents: %w", err)
	}
	for i := range bills {
		var bill usage
		if _, err := fmt.Sscan(bills[i].String(), &bill.Input, &bill.Output); err != nil {
			return fmt.Errorf("reading an agent's bill: %w", err)
		}
		billed.Input, billed.Output = billed.Input+bill.Input, billed.Output+bill.Output
	}
	return nil
}
