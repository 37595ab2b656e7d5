// Package genaiguardprocessor is an OpenTelemetry Collector processor that
// applies genaiguard's rules to traces that cross processes, so that a plain
// sum of their tokens counts each model call once.
//
// The rules live in package genaiguard. This package groups spans by trace,
// holds those that need a verdict until their trace is quiet, keeps its memory
// within limits, and delivers each span once. README.md describes the settings.
package genaiguardprocessor
