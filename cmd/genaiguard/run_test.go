package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// TestMain lets the test binary be the program that run starts.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "program" {
		act(os.Args[2:])
		return
	}
	os.Exit(m.Run())
}

func act(steps []string) {
	for _, step := range steps {
		switch verb, argument, _ := strings.Cut(step, "="); verb {
		case "send":
			response, err := http.Post(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"), "application/json", strings.NewReader(contents(argument)))
			must(0, err)
			must(0, response.Body.Close())
		case "echo":
			must(io.Copy(os.Stdout, os.Stdin))
			fmt.Fprintln(os.Stderr, "a warning")
		case "terminate-parent":
			passedOn := make(chan os.Signal, 1)
			signal.Notify(passedOn, syscall.SIGTERM)
			must(0, must(os.FindProcess(os.Getppid())).Signal(syscall.SIGTERM))
			<-passedOn
		case "die":
			must(0, must(os.FindProcess(os.Getpid())).Kill())
		case "exit":
			os.Exit(must(strconv.Atoi(argument)))
		}
	}
}

func runProgram(t *testing.T, flags []string, steps ...string) result {
	t.Helper()
	t.Setenv("GORACE", "atexit_sleep_ms=0")
	args := append(append([]string{"run"}, flags...), "--", os.Args[0], "program")
	return execute(t, strings.NewReader("an answer\n"), append(args, steps...)...)
}

func TestRunReportsAsCheckDoesAfterTheProgramsOutput(t *testing.T) {
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "unusable")
	want := result{exitFaults, "an answer\n" + execute(t, nil, "check", doubled).out, "a warning\n"}
	if diff := cmp.Diff(want, runProgram(t, nil, "echo", "send="+doubled), cmp.AllowUnexported(result{})); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestRunKeepsAJSONReportApartFromTheProgramsOutput(t *testing.T) {
	want := execute(t, nil, "check", "--format", "json", clean).out
	got := runProgram(t, []string{"--format", "json"}, "echo", "send="+clean).want(t, exitClean)
	if got.out != want || got.err != "an answer\na warning\n" {
		t.Errorf("got %+v", got)
	}

	path := filepath.Join(t.TempDir(), "report.json")
	got = runProgram(t, []string{"--format", "json", "--report", path}, "echo", "send="+clean).want(t, exitClean)
	if got.out != "an answer\n" || contents(path) != want {
		t.Errorf("got %+v, and in the file %s", got, contents(path))
	}
}

func TestRunSavesWhatWasSentEvenIfTheProgramFails(t *testing.T) {
	folder := t.TempDir()
	lines, packed := filepath.Join(folder, "a.jsonl"), filepath.Join(folder, "b.pb.gz")
	runProgram(t, []string{"--save", lines}, "send="+doubled, "send="+clean, "exit=7").want(t, 7, "exit status 7", "Counted total")
	if diff := cmp.Diff(asLine(parse(contents(doubled)))+asLine(parse(contents(clean))), contents(lines)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	runProgram(t, []string{"--save", packed}, "send="+doubled).want(t, exitFaults)
	if got := checkJSON(t, nil, packed); got.PlainSum != doubledSum {
		t.Errorf("got %+v", got)
	}
	wantOnly(t, folder, "a.jsonl", "b.pb.gz")
}

func TestRunExitCodes(t *testing.T) {
	runProgram(t, nil).want(t, exitUnusable, "sent no span", "flushes its tracer provider")
	runProgram(t, nil, "exit=3").want(t, 3, "sent no span", "exit status 3")
	runProgram(t, []string{"--billed-input", "1"}, "send="+clean).want(t, exitFaults, "differs from the invoice")
	runProgram(t, []string{"--action", "usage_double_counted=ignore"}, "send="+doubled).want(t, exitClean)
	execute(t, nil, "run", "--", "no-such-program").want(t, exitUnusable, "cannot run no-such-program")
}

func TestRunRefusesBadFlagsBeforeItStartsTheProgram(t *testing.T) {
	folder := t.TempDir()
	same := filepath.Join(folder, "x")
	for message, flags := range map[string][]string{
		"put the command after --": {"stray"},
		"needs the name of a file": {"--save", "-"},
		"the same file":            {"--save", same, "--report", same},
		"absent":                   {"--report", same, "--save", filepath.Join(folder, "absent", "x")},
	} {
		if got := runProgram(t, flags, "echo").want(t, exitUnusable, message); got.out != "" {
			t.Errorf("the program ran with %v", flags)
		}
	}
	execute(t, nil, "run", "--").want(t, exitUnusable, "put the command after --")
	wantOnly(t, folder)
}

func TestARefusedRequestFailsTheRun(t *testing.T) {
	broken := save(t.TempDir(), "broken.json", "{")
	var got report
	out := runProgram(t, []string{"--format", "json"}, "send="+clean, "send="+broken).want(t, exitUnusable, "refused 1 request").out
	if err := json.Unmarshal([]byte(out), &got); err != nil || !got.Incomplete || got.Clean {
		t.Errorf("got %+v, error %v", got, err)
	}
}

func TestRunPassesSignalsOn(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no such signals")
	}
	runProgram(t, nil, "terminate-parent", "send="+clean).want(t, exitClean, "No violations")
	runProgram(t, nil, "send="+clean, "die").want(t, 128+9, "No violations", "killed")
}
