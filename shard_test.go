package genaiguard

import (
	"encoding/binary"
	"testing"

	"go.opentelemetry.io/otel/trace"
)

func TestIDsThatAreNotRandomUseEveryShard(t *testing.T) {
	for name, offsets := range map[string][]int{"a counter in the high half": {0}, "in the low half": {8}, "in both": {0, 8}} {
		p, used := new(Processor), map[*shard]bool{}
		for n := range uint64(2000) {
			var id trace.TraceID
			for _, at := range offsets {
				binary.BigEndian.PutUint64(id[at:], n)
			}
			used[p.shardOf(traceKeyOf(id))] = true
		}
		if len(used) != shardCount {
			t.Errorf("%s: %d of %d shards are used", name, len(used), shardCount)
		}
	}
}
