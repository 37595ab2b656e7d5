//go:build linux

// Command bench times genaiguard beside a plain sum in jq, on generated JSON lines.
// Run it from cmd/genaiguard:
//
//	go run ./internal/bench -mb 100,1000
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/genaiguard/genaiguard"
)

// plainSum adds up the input tokens only, which is the least that a user would ask of jq.
const plainSum = `reduce (inputs | .resourceSpans[].scopeSpans[].spans[].attributes[]
	| select(.key == "gen_ai.usage.input_tokens") | .value.intValue | tonumber) as $n (0; . + $n)`

func main() {
	sizes := flag.String("mb", "100,1000", "sizes of the files in MB, with commas between")
	only := flag.String("workload", "", "run only this one: long-messages, messages, short-messages or no-content")
	runs := flag.Int("runs", 1, "runs of each command; the quickest counts")
	flag.Parse()
	if err := run(*sizes, *only, max(*runs, 1)); err != nil {
		log.Fatal(err)
	}
}

func run(sizes, only string, runs int) (err error) {
	// An interrupt must not leave gigabytes behind.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	folder, err := os.MkdirTemp("", "genaiguard-bench-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(folder)) }()
	b := bench{binary: filepath.Join(folder, "genaiguard"), file: filepath.Join(folder, "traces.jsonl"), runs: runs}
	if out, err := exec.Command("go", "build", "-o", b.binary, "github.com/genaiguard/genaiguard/cmd/genaiguard").CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, out)
	}

	fmt.Println("| Workload | MB | Spans | jq | check | Times as fast | check --format json | report | fix |\n|---|---|---|---|---|---|---|---|---|")
	for _, w := range workloads {
		if only != "" && only != w.name {
			continue
		}
		for size := range strings.SplitSeq(sizes, ",") {
			megabytes, err := strconv.ParseInt(size, 10, 64)
			if err != nil {
				return err
			}
			if err := b.printRow(ctx, w, megabytes); err != nil {
				return fmt.Errorf("%s: %w", w.name, err)
			}
		}
	}
	return nil
}

type bench struct {
	binary, file string
	runs         int
}

func (b bench) printRow(ctx context.Context, w workload, megabytes int64) error {
	g := newGenerator(w)
	if err := g.writeFile(b.file, megabytes*1e6); err != nil {
		return err
	}
	jq, jqErr := b.measure(ctx, 0, "jq", "-n", plainSum, b.file)
	check, checkErr := b.measure(ctx, 1, b.binary, "check", b.file)
	asJSON, jsonErr := b.measure(ctx, 1, b.binary, "check", "--format", "json", b.file)
	report, reportErr := b.measure(ctx, 0, b.binary, "report", "--by", "tenant.id,model,day", b.file)
	fix, fixErr := b.measure(ctx, 0, b.binary, "fix", "-o", b.file+".fixed", b.file)
	if err := errors.Join(jqErr, checkErr, jsonErr, reportErr, fixErr); err != nil {
		return err
	}

	// A fast wrong answer is no result.
	var plain, total genaiguard.Usage
	if err := errors.Join(asJSON.decodeField("plain_sum", &plain), asJSON.decodeField("total", &total)); err != nil {
		return err
	}
	if sum := string(bytes.TrimSpace(jq.output)); total != g.billed || sum != fmt.Sprint(plain.InputTokens) {
		return fmt.Errorf("check sums %v and counts %v, but jq sums %s and %v were generated", plain, total, sum, g.billed)
	}
	fmt.Printf("| %s | %d | %d | %v | %v | %.1f | %v | %v | %v |\n",
		w.name, megabytes, g.spans, jq, check, jq.took.Seconds()/check.took.Seconds(), asJSON, report, fix)
	return nil
}

type measurement struct {
	took, cpu time.Duration
	peakBytes int64
	output    []byte
}

func (m measurement) String() string {
	return fmt.Sprintf("%.2f s (CPU %.2f), %d MB", m.took.Seconds(), m.cpu.Seconds(), m.peakBytes/1e6)
}

func (m measurement) decodeField(name string, into *genaiguard.Usage) error {
	_, rest, _ := bytes.Cut(m.output, []byte(`"`+name+`":`))
	return json.NewDecoder(bytes.NewReader(rest)).Decode(into)
}

func (b bench) measure(ctx context.Context, wantExit int, name string, args ...string) (best measurement, err error) {
	for range b.runs {
		command := exec.CommandContext(ctx, name, args...)
		var output head
		var complaints bytes.Buffer
		command.Stdout, command.Stderr = &output, &complaints
		start := time.Now()
		err := command.Run()
		took := time.Since(start)
		if command.ProcessState.ExitCode() != wantExit {
			return best, errors.Join(fmt.Errorf("%s should exit %d: %s", name, wantExit, &complaints), err)
		}
		if best.took == 0 || took < best.took {
			best.took, best.output = took, output.kept
			best.cpu = command.ProcessState.UserTime() + command.ProcessState.SystemTime()
		}
		best.peakBytes = max(best.peakBytes, command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss*1024)
	}
	return best, nil
}

// head keeps only the start of an output, as a child's peak memory starts from its parent's.
type head struct{ kept []byte }

func (h *head) Write(p []byte) (int, error) {
	h.kept = append(h.kept, p[:min(len(p), 4096-len(h.kept))]...)
	return len(p), nil
}
