// Package benchmark measures the genaiguard processor beside the nearest thing
// that stock processors offer: groupbytrace, then a transform rule that moves
// usage off every agent span. It is a module of its own to keep those two out of
// the processor's dependencies.
//
// From the top of the repository:
//
//	go test -C collector/benchmark -run '^$' -bench . -benchtime 5x
package benchmark
