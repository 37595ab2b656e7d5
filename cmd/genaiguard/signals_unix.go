//go:build unix

package main

import (
	"os"

	"golang.org/x/sys/unix"
)

var passedSignals = []os.Signal{unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGHUP, unix.SIGUSR1, unix.SIGUSR2}

// isFromKeyboard reports whether the terminal has given the signal to the program too.
// Many programs take a second interrupt as an order to exit without flushing.
func isFromKeyboard(s os.Signal) bool {
	if s != unix.SIGINT && s != unix.SIGQUIT {
		return false
	}
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer func() { _ = terminal.Close() }()
	foreground, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	own, _ := unix.Getpgid(0) // it fails only for another process
	return err == nil && foreground == own
}
