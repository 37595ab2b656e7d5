// Package benchmark measures what the guard costs an application. It is a module of
// its own, so that the library does not depend on an OTLP encoder.
package benchmark
