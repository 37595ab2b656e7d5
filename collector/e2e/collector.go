package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

var storage = flag.String("storage", "", "the processor's storage setting; none shows what a crash then loses")

// collector is a Collector with its own folder, ports and backend.
type collector struct {
	sourceDir, workDir    string
	otlpPort, metricsPort string
	backend               *backend
	process               *exec.Cmd // nil unless it runs
}

func newCollector(sourceDir string) (*collector, error) {
	c := &collector{sourceDir: sourceDir, backend: startBackend()}
	ports, err := freePorts(2)
	if err != nil {
		return nil, err
	}
	c.otlpPort, c.metricsPort = ports[0], ports[1]
	c.workDir, err = os.MkdirTemp("", "genaiguard-e2e-")
	return c, err
}

// start merges each of configs, a file or "yaml:key: value", over the sample configuration.
// GOMEMLIMIT is the one in the processor's README.
func (c *collector) start(ctx context.Context, configs ...string) error {
	args := []string{"--config", filepath.Join(c.sourceDir, "config.yaml"), "--config", filepath.Join(c.sourceDir, "e2e", "overlay.yaml")}
	if *storage != "" {
		configs = append(configs, "yaml:processors::genaiguard::storage: "+*storage)
	}
	for _, config := range configs {
		args = append(args, "--config", config)
	}
	process := command(ctx, c.workDir, filepath.Join(c.sourceDir, "_build", "otelcol-genaiguard"), args...)
	process.Env = append(os.Environ(), "GOMEMLIMIT=130MiB", "OTLP_PORT="+c.otlpPort, "METRICS_PORT="+c.metricsPort, "BACKEND_URL="+c.backend.server.URL)
	if err := process.Start(); err != nil {
		return err
	}
	c.process = process
	return awaitListener(ctx, c.otlpPort)
}

// stop returns an error unless the Collector ends as the signal should make it.
func (c *collector) stop(signal os.Signal) error {
	process := c.process
	if process == nil {
		return nil
	}
	c.process = nil
	signalErr, exit := process.Process.Signal(signal), process.Wait()
	if signal == os.Kill && !process.ProcessState.Exited() {
		exit = nil
	}
	return errors.Join(signalErr, exit)
}

func (c *collector) close() error {
	err := c.stop(os.Interrupt)
	c.backend.server.Close()
	return errors.Join(err, os.RemoveAll(c.workDir))
}

// send makes one attempt.
func (c *collector) send(ctx context.Context, td ptrace.Traces) error {
	body, err := new(ptrace.ProtoMarshaler).MarshalTraces(td)
	if err == nil {
		_, err = fetch(ctx, http.MethodPost, "http://"+loopback(c.otlpPort)+"/v1/traces", body)
	}
	return err
}

// metric returns the sum of the Collector's own series whose names begin with prefix.
func (c *collector) metric(ctx context.Context, prefix string) (sum float64, err error) {
	page, err := fetch(ctx, http.MethodGet, "http://"+loopback(c.metricsPort)+"/metrics", nil)
	if err != nil {
		return 0, err
	}
	err = fmt.Errorf("the Collector reports no %s", prefix)
	for line := range strings.Lines(string(page)) {
		if fields := strings.Fields(line); strings.HasPrefix(line, prefix) {
			var value float64
			if value, err = strconv.ParseFloat(fields[len(fields)-1], 64); err != nil {
				break
			}
			sum += value
		}
	}
	return sum, err
}
