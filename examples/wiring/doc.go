// Package wiring has recipes to copy, for set-ups in which the application does
// not simply build a tracer provider around an exporter of its own.
package wiring
