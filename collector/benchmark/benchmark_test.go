package benchmark

import (
	"runtime"
	"testing"
)

// roundBatches makes a round long enough that the last 10 ms wait is little of it.
const roundBatches = 600

var workloads = []workload{
	{name: "10-span_traces", traceSpans: 10},
	{name: "500-span_traces", traceSpans: 500},
	{name: "2KB_replies", traceSpans: 10, replyBytes: 2000},
	{name: "no_GenAI", traceSpans: 10, plain: true},
}

func BenchmarkThroughput(b *testing.B) {
	for _, w := range workloads {
		var peerRate float64
		b.Run(w.name+"/groupbytrace+transform", func(b *testing.B) { peerRate = measure(b, nil, peers, w) })
		compare := func(b *testing.B, host extensions) {
			if rate := measure(b, host, guard, w); peerRate > 0 {
				b.ReportMetric(rate/peerRate, "x-peers")
			}
		}
		b.Run(w.name+"/genaiguard", func(b *testing.B) { compare(b, nil) })
		b.Run(w.name+"/with_file_storage", func(b *testing.B) { compare(b, withFileStorage(b)) })
	}
}

// measure times rounds from the first span in to the last span out. One pipeline
// takes them all, so what it remembers builds up as it would in service.
func measure(b *testing.B, host extensions, stages []stage, w workload) (spansPerSecond float64) {
	p := startPipeline(b, host, stages)
	for b.Loop() {
		b.StopTimer()
		batches := p.prepare(w, roundBatches)
		runtime.GC()
		b.StartTimer()
		p.run(b, batches)
	}
	spansPerSecond = float64(b.N*roundBatches*batchSpans) / b.Elapsed().Seconds()
	b.ReportMetric(spansPerSecond, "spans/s")
	return spansPerSecond
}

func TestBothPipelinesReachTheBill(t *testing.T) {
	for name, stages := range map[string][]stage{"peers": peers, "guard": guard} {
		for _, w := range workloads {
			t.Run(name+"/"+w.name, func(t *testing.T) {
				p := startPipeline(t, withFileStorage(t), stages)
				p.run(t, p.prepare(w, 2))
			})
		}
	}
}
