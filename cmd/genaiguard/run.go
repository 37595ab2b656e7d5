package main

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/genaiguard/genaiguard/cmd/genaiguard/internal/receiver"
)

const runHelp = `Usage: genaiguard run [flags] -- COMMAND [ARGUMENT]...

Runs the command with its OTLP exporter pointed at genaiguard, then reports as check does.
With --format json and no --report, the command's standard output goes to standard error.
Exits with the command's code if it fails. Otherwise exits 0 when clean, 1 where check would,
and 2 on unusable flags, a refused request, or no span at all.
`

var errNothingReceived = errors.New("the command sent no span. Check that it has an OTLP trace exporter with no endpoint set in code, " +
	"that it shuts down or flushes its tracer provider before it exits, " +
	"and that OTEL_SDK_DISABLED, OTEL_TRACES_EXPORTER and OTEL_TRACES_SAMPLER do not turn tracing off")

// A trial is one run of a program under the guard.
type trial struct {
	flags    *reportFlags
	gatherer *gatherer
	report   *output
	saved    *output // nil without --save
	saveErr  error
}

func runAndCheck(args []string, c console) error {
	flags := newReportFlags(runHelp, c)
	savePath := flags.String("save", "", "`file` to keep the traces in, as they were sent; its name sets the format, as for fix")
	reportPath := flags.String("report", "", "`file` to write the report to, in place of standard output")
	g, err := flags.parse(args)
	if err != nil {
		return err
	}
	if flags.NArg() == 0 || flags.ArgsLenAtDash() != 0 {
		return errors.New("put the command after --, as in: genaiguard run -- python agent.py")
	}
	if *savePath != "" && filepath.Clean(*savePath) == filepath.Clean(*reportPath) {
		return errors.New("--save and --report name the same file")
	}

	t := trial{flags: flags, gatherer: g, report: standardOutput(c)}
	programConsole := c
	if flags.Changed("report") {
		if t.report, err = namedOutput("--report", *reportPath); err != nil {
			return err
		}
		defer t.report.discard()
	} else if flags.wantsJSON() {
		programConsole.out = c.err // a script can then parse all of standard output
	}
	if flags.Changed("save") {
		if t.saved, err = namedOutput("--save", *savePath); err != nil {
			return err
		}
		defer t.saved.discard()
	}
	return t.run(programConsole)
}

func namedOutput(flag, path string) (*output, error) {
	if path == "" || path == "-" {
		return nil, fmt.Errorf("%s needs the name of a file", flag)
	}
	return fileOutput(path, nil)
}

func (t *trial) run(c console) error {
	r, err := receiver.Start(t.receive)
	if err != nil {
		return about("cannot listen for traces", err)
	}
	failure, err := runProcess(t.flags.Args(), r.Environment(), c)
	refusals := r.Close()
	if err != nil {
		return err
	}
	err = t.conclude(refusals, c)
	if failure == nil {
		return err
	}
	if err != nil && !errors.Is(err, errFaults) {
		c.notef("%v", err)
	}
	return failure
}

func (t *trial) receive(document ptrace.Traces) {
	t.gatherer.add(document)
	if t.saved != nil && t.saveErr == nil {
		t.saveErr = traceWriter("", t.saved.name)(t.saved, document)
	}
}

// conclude reports on what was received, even if some of it was refused or cannot be saved.
func (t *trial) conclude(refusals receiver.Refusals, c console) error {
	var refused error
	var found findings
	if refusals.Count > 0 {
		refused = fmt.Errorf("refused %s with traces, the first because %w", plural(refusals.Count, "request"), refusals.First)
		found = findings{gaps: []string{refused.Error()}, refused: true}
	}
	if t.saved != nil && t.saveErr == nil {
		t.saveErr = t.saved.commit()
	}
	if t.gatherer.isEmpty() {
		return cmp.Or(refused, errNothingReceived)
	}
	verdict := writeReport(t.report, t.flags, found, t.gatherer, c)
	return cmp.Or(t.saveErr, refused, verdict)
}
