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

// speed is spans a second, by the clock and by CPU time. They differ because
// groupbytrace and the garbage collector use several cores.
type speed struct{ byClock, byCPU float64 }

func BenchmarkThroughput(b *testing.B) {
	for _, w := range workloads {
		var ofPeers speed
		b.Run(w.name+"/groupbytrace+transform", func(b *testing.B) { ofPeers = measure(b, nil, peers, w) })
		compare := func(b *testing.B, host extensions) {
			if ofGuard := measure(b, host, guard, w); ofPeers != (speed{}) {
				b.ReportMetric(ofGuard.byClock/ofPeers.byClock, "x-peers")
				b.ReportMetric(ofGuard.byCPU/ofPeers.byCPU, "x-peers-by-CPU")
			}
		}
		b.Run(w.name+"/genaiguard", func(b *testing.B) { compare(b, nil) })
		b.Run(w.name+"/with_file_storage", func(b *testing.B) { compare(b, withFileStorage(b)) })
	}
}

// measure times rounds from the first span in to the last span out. One pipeline
// takes them all, so what it remembers builds up as it would in service.
func measure(b *testing.B, host extensions, stages []stage, w workload) speed {
	p := startPipeline(b, host, stages)
	var cpu time.Duration
	for b.Loop() {
		b.StopTimer()
		batches := p.prepare(w, roundBatches)
		runtime.GC()
		b.StartTimer()
		before := cpuTime(b)
		p.run(b, batches)
		cpu += cpuTime(b) - before
	}
	spans := float64(b.N * roundBatches * batchSpans)
	s := speed{spans / b.Elapsed().Seconds(), spans / cpu.Seconds()}
	b.ReportMetric(s.byClock, "spans/s")
	b.ReportMetric(s.byCPU, "spans/CPU-s")
	return s
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
