//go:build !unix

package main

import "os"

var passedSignals = []os.Signal{os.Interrupt}

// isFromKeyboard is always true, as a console interrupts every process that is attached to it.
func isFromKeyboard(os.Signal) bool { return true }
