// Command genaiguard shows how inflated the token counts in trace files are, and repairs them.
// The traces may come from an application in any language.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/spf13/pflag"
)

const (
	exitClean    = 0
	exitFaults   = 1
	exitUnusable = 2
)

const overview = `genaiguard finds tokens that GenAI traces count twice, and tool-call ids that join nothing.

Usage:
  genaiguard check  [flags] [FILE|DIR|-]...   report the true total and the violations
  genaiguard report [flags] [FILE|DIR|-]...   split the total by model, agent, day or any attribute
  genaiguard fix    [flags] [FILE|DIR|-]...   write the repaired traces as OTLP
  genaiguard run    [flags] -- COMMAND...     run a program, and check the traces that it sends

It reads OTLP as JSON or protobuf; JSON from Tempo, Jaeger, Zipkin, Langfuse, MLflow, Phoenix and
ClickHouse; and what the console exporters of Go and Python print. Any may be in gzip or zstd.
Add --help to a command for its flags.
`

func main() {
	// A few facts of each span stay, among much short-lived garbage. The ballast, which is never
	// touched and so takes no memory, spaces out collections while the heap is small; the low
	// percentage keeps the peak near what stays once it is large.
	ballast := make([]byte, 160<<20)
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(30)
		if len(os.Args) > 1 && os.Args[1] == "fix" {
			debug.SetGCPercent(20) // it keeps the edits too
		}
	}
	code := run(context.Background(), os.Args[1:], console{os.Stdin, os.Stdout, os.Stderr})
	runtime.KeepAlive(ballast)
	os.Exit(code)
}

func run(ctx context.Context, args []string, c console) int {
	if len(args) == 0 {
		fmt.Fprint(c.err, overview)
		return exitUnusable
	}
	var err error
	switch args[0] {
	case "check":
		err = check(ctx, args[1:], c)
	case "report":
		err = reportUsage(ctx, args[1:], c)
	case "fix":
		err = fix(ctx, args[1:], c)
	case "run":
		err = runAndCheck(args[1:], c)
	case "help", "-h", "--help":
		fmt.Fprint(c.out, overview)
	case "version", "--version":
		fmt.Fprintln(c.out, "genaiguard", version())
	default:
		err = fmt.Errorf("unknown command %q: use check, report, fix or run", args[0])
	}
	switch {
	case err == nil, errors.Is(err, pflag.ErrHelp):
		return exitClean
	case errors.Is(err, errFaults):
		return exitFaults
	}
	c.notef("%v", err)
	if failure, ok := errors.AsType[*commandFailure](err); ok {
		return failure.code
	}
	return exitUnusable
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "(unknown version)"
}
