//go:build unix

package benchmark

import (
	"runtime"
	"syscall"
	"testing"
	"time"
)

// roundBatches makes a round long enough that the last 10 ms wait is little of it.
const roundBatches = 600

// contender is a pipeline, and the time that its rounds have taken. The clock and CPU
// time differ because groupbytrace and the garbage collector use several cores.
type contender struct {
	*pipeline
	clock, cpu time.Duration
}

// round times batches from the first span in to the last span out. One pipeline takes
// every round, so what it remembers builds up as it would in service.
func (c *contender) round(b *testing.B, w workload) {
	batches := c.prepare(w, roundBatches)
	runtime.GC()
	began, before := time.Now(), cpuTime(b)
	c.run(b, batches)
	c.clock, c.cpu = c.clock+time.Since(began), c.cpu+cpuTime(b)-before
}

// BenchmarkThroughput runs the pipelines by turns, so that all meet the same machine.
func BenchmarkThroughput(b *testing.B) {
	for _, w := range workloads {
		b.Run(w.name, func(b *testing.B) {
			alone := contender{pipeline: startPipeline(b, nil, guard)}
			stored := contender{pipeline: startPipeline(b, withFileStorage(b), guard)}
			others := contender{pipeline: startPipeline(b, nil, peers)}
			for b.Loop() {
				alone.round(b, w)
				if w.suitsPeers() {
					others.round(b, w)
				}
				stored.round(b, w)
			}
			spans := float64(b.N * roundBatches * batchSpans)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(spans/alone.clock.Seconds(), "spans/s")
			b.ReportMetric(spans/stored.clock.Seconds(), "stored-spans/s")
			if w.suitsPeers() {
				b.ReportMetric(spans/others.clock.Seconds(), "peers-spans/s")
				b.ReportMetric(others.clock.Seconds()/alone.clock.Seconds(), "x-peers")
				b.ReportMetric(others.cpu.Seconds()/alone.cpu.Seconds(), "x-peers-by-CPU")
			}
		})
	}
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
