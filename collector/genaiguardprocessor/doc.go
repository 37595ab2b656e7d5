//go:generate go tool -modfile tools.mod mdatagen metadata.yaml

// Package genaiguardprocessor is an OpenTelemetry Collector processor that
// applies genaiguard's rules to traces that cross processes, so that a plain
// sum of their tokens counts each model call once.
//
// The rules live in package genaiguard. This package groups spans by trace,
// holds those that cannot be judged yet, keeps them in the Collector's storage,
// and stays within its memory. README.md describes the settings.
package genaiguardprocessor
