// E2e builds a Collector from ../manifest.yaml and runs it on loopback, with the sample
// configurations. It passes if what reaches the backend is the bill: from real SDKs,
// through crashes, behind tail sampling and under a memory limit.
//
// From the top of the repository:
//
//	go run -C collector/e2e .
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"
)

const builder = "go.opentelemetry.io/collector/cmd/builder@v0.165.0"

var (
	only       = flag.String("only", "", "run one `scenario`: agents, kill, sampling or memory")
	reuseBuild = flag.Bool("reuse-build", false, "run the Collector that is already in ../_build")
	timeout    = flag.Duration("timeout", 15*time.Minute, "the longest that one scenario may take")
)

var scenarios = []struct {
	name string
	run  func(context.Context, *collector) error
}{
	{"agents", realAgents},
	{"kill", killedUnderLoad},
	{"sampling", beforeTailSampling},
	{"memory", underMemoryLimit},
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal("FAIL: ", err)
	}
	log.Print("PASS")
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	collectorDir, err := filepath.Abs("..")
	if err != nil {
		return err
	}
	if !*reuseBuild {
		log.Print("Building the Collector")
		if err := goCommand(ctx, collectorDir, "run", builder, "--config", "manifest.yaml"); err != nil {
			return err
		}
	}
	err = fmt.Errorf("there is no scenario %q", *only)
	for _, s := range scenarios {
		if *only != "" && *only != s.name {
			continue
		}
		log.Print("== ", s.name)
		began := time.Now()
		if err = runScenario(ctx, collectorDir, s.run); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		log.Print("It took ", time.Since(began).Round(time.Second))
	}
	return err
}

func runScenario(ctx context.Context, collectorDir string, scenario func(context.Context, *collector) error) error {
	ctx, cancel := context.WithTimeout(ctx, *timeout)
	defer cancel()
	c, err := newCollector(collectorDir)
	if err != nil {
		return err
	}
	return errors.Join(scenario(ctx, c), c.close())
}
