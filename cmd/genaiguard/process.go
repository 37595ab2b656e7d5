package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

// commandFailure is the end of a program that ran and did not succeed.
type commandFailure struct {
	name string
	how  string
	code int
}

func (f *commandFailure) Error() string { return fmt.Sprintf("%s failed: %s", f.name, f.how) }

// runProcess runs a program to its end, and passes signals on to it.
func runProcess(args, environment []string, c console) (*commandFailure, error) {
	command := exec.Command(args[0], args[1:]...)
	command.Env, command.Stdin, command.Stdout, command.Stderr = environment, c.in, c.out, c.err

	signals := make(chan os.Signal, len(passedSignals))
	for _, s := range passedSignals {
		if !signal.Ignored(s) { // as under nohup, which the program is to inherit
			signal.Notify(signals, s)
		}
	}
	defer close(signals)
	defer signal.Stop(signals)
	if err := command.Start(); err != nil {
		return nil, about("cannot run "+args[0], cmp.Or(errors.Unwrap(err), err))
	}
	go func() {
		for s := range signals {
			if !isFromKeyboard(s) {
				_ = command.Process.Signal(s) // it may have just ended
			}
		}
	}()

	err := command.Wait()
	exit, failed := errors.AsType[*exec.ExitError](err)
	if !failed {
		return nil, err
	}
	failure := &commandFailure{name: args[0], how: exit.String(), code: exit.ExitCode()}
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		failure.code = 128 + int(status.Signal()) // as a shell gives it
	}
	return failure, nil
}
