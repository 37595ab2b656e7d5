package genaiguardprocessor

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/extension/xextension/storage"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/zap"
)

func TestARunThatSpansARestartIsRepaired(t *testing.T) {
	for name, restart := range map[string]func(*harness, *disk) *harness{"clean": (*harness).restart, "crash": (*harness).crashAndRestart} {
		inBubble(t, name, func(t *testing.T) {
			h, disk := startWithDisk(t, "")
			now := func(s testSpan) testSpan {
				s.began = time.Since(testEpoch)
				return s
			}
			pass(time.Minute)
			parent, hop, first, second := now(agent(1, 300)), now(plain(1, 2, 1)), now(chat(1, 3, 2, 100)), now(chat(1, 4, 1, 200))
			for _, s := range []testSpan{hop, first, parent, second} {
				h.send(s)
				pass(time.Millisecond)
				h = restart(h, disk)
			}
			pass(untilSettled)
			equal(t, "spans", h.delivered(), map[string]int{"GET": 1, "chat": 2, "invoke_agent": 1})
			equal(t, "sum", plainSum(h.output()), [2]int64{300, 30})
			equal(t, "flags", flagsIn(h.output()), map[string]int{"usage_double_counted": 1})
		})
	}
}

func TestACrashBeforeTheAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, disk := startWithDisk(t, "")
		h.answerWith(func(context.Context, ptrace.Traces) error {
			disk.change(func() { disk.current = nil })
			return errBusy
		})
		if h.processor.ConsumeTraces(t.Context(), batchOf(mixed...)) == nil {
			t.Fatal("want an error")
		}
		h = h.crashAndRestart(disk)
		h.send(mixed...)
		pass(untilSettled)
		equal(t, "spans", h.delivered(), eachOne)
		equal(t, "sum", plainSum(h.output()), [2]int64{200, 20})
	})
}

func TestAVerdictOutlastsItsTraceAndACrash(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, disk := startWithDisk(t, "")
		h.send(agent(1, 100))
		h.answerWith(func(context.Context, ptrace.Traces) error { h.failWith(errBusy); return nil })
		h.send(chat(1, 2, 1, 100))
		pass(2 * time.Hour)
		h = h.crashAndRestart(disk)
		pass(untilQuiet)
		equal(t, "spans", h.delivered(), map[string]int{"chat": 1, "invoke_agent": 1})
		equal(t, "sum", plainSum(h.output()), [2]int64{100, 10})

		late := agent(1, 100)
		late.id, late.name = 7, "invoke_workflow"
		h.send(late)
		pass(untilSettled)
		equal(t, "flags on more of the forgotten trace", h.violations(late.name), ambiguous)
	})
}

func TestStorageKeepsNothingLongerThanItMust(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, disk := startWithDisk(t, "")
		held, call := agent(1, 100), chat(2, 2, 1, 100)
		held.content, call.content = "a held prompt", "a prompt that passes"
		h.send(held, call, plain(3, 1, 0))
		equal(t, "the held prompt is stored", disk.contains(held.content), true)
		equal(t, "the other is", disk.contains(call.content), false)
		pass(untilQuiet)
		equal(t, "the held prompt is stored after its delivery", disk.contains(held.content), false)
		pass(time.Hour)
		equal(t, "links", h.metric("remembered_links", ""), 0)
		equal(t, "keys", slices.Sorted(maps.Keys(disk.snapshot())), []string{"00000001", lastSlotKey})
	})
}

func TestSlotsAreReusedInOrderAndStayFew(t *testing.T) {
	const kept, rounds = 100, 50
	s := &store{client: struct{ storage.Client }{}, changed: map[slot]record{}}
	random, slots, stepsBack := rand.New(rand.NewPCG(1, 1)), make([]slot, kept), 0
	var previous slot
	for range kept * rounds {
		at := &slots[random.IntN(kept)]
		s.remove(at)
		if s.put(at, new(traceState)); *at < previous {
			stepsBack++
		}
		previous = *at
	}
	equal(t, "slots in use", len(slices.Compact(slices.Sorted(slices.Values(slots)))), kept)
	if s.last > 2*kept || stepsBack > rounds {
		t.Errorf("%d records took %d slots, and went back to an earlier one %d times", kept, s.last, stepsBack)
	}
}

func TestAFullDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, disk := startWithDisk(t, "")
		held := agent(5, 100)
		held.content = "a held prompt"
		h.send(held)
		disk.setFull(true)
		for range 2 {
			err := h.processor.ConsumeTraces(t.Context(), batchOf(mixed...))
			if !errors.Is(err, storage.ErrStorageFull) || consumererror.IsPermanent(err) {
				t.Errorf("got %v, want an error that invites a retry", err)
			}
		}
		pass(untilQuiet)
		equal(t, "what was held before", h.delivered(), map[string]int{"invoke_agent": 1})
		equal(t, "it is still stored", disk.contains(held.content), false)
		equal(t, "errors logged", h.logs.FilterLevelExact(zap.ErrorLevel).Len(), 1)

		disk.setFull(false)
		pass(time.Second)
		h.send(mixed...)
		h = h.crashAndRestart(disk)
		pass(untilSettled)
		equal(t, "spans", h.delivered(), map[string]int{"GET": 1, "chat": 1, "invoke_agent": 2})
		equal(t, "sum", plainSum(h.output()), [2]int64{300, 30})
	})
}

func TestADamagedEntryIsLoggedAndSkipped(t *testing.T) {
	var stored map[string][]byte
	synctest.Test(t, func(t *testing.T) {
		h, disk := startWithDisk(t, "")
		for id := range uint64(2) {
			held := agent(id+1, 100)
			held.content = "a held prompt"
			h.send(held)
		}
		h.shutdown()
		stored = disk.snapshot()
	})
	for key, value := range stored {
		flipped := slices.Clone(value)
		flipped[len(value)/2] ^= 0x40
		for how, damaged := range map[string][]byte{"flipped": flipped, "cut": value[:len(value)/2]} {
			inBubble(t, key+" "+how, func(t *testing.T) {
				disk := &disk{entries: maps.Clone(stored)}
				disk.entries[key] = damaged
				h := startOn(t, disk.host(), "")
				pass(untilSettled)
				want := 2
				if key != lastSlotKey && (entryKind(value[1]) == spanEntry || entryKind(value[1]) == originEntry) {
					want = 1
				}
				equal(t, "spans", h.output().SpanCount(), want)
				logged := h.logs.FilterLevelExact(zap.ErrorLevel).All()
				equal(t, "logged", len(logged) > 0, key != lastSlotKey)
				equal(t, "counted", h.metric("damaged_entries", ""), int64(len(logged)))
				equal(t, "a prompt is logged", strings.Contains(fmt.Sprint(logged), "a held prompt"), false)
				equal(t, "damaged at the next start", h.restart(disk).metric("damaged_entries", ""), 0)
			})
		}
	}
}

func TestStorageOfANewerReleaseIsLeftAlone(t *testing.T) {
	entry := []byte{entryVersion + 1, byte(spanEntry)}
	entry = binary.LittleEndian.AppendUint32(entry, crc32.Checksum(entry, castagnoli))
	want := map[string][]byte{slot(1).key(): []byte("damaged"), slot(2).key(): entry}
	disk, h := &disk{entries: maps.Clone(want)}, create(t, NewFactory(), "")
	if err := h.processor.Start(t.Context(), disk.host()); !errors.Is(err, errNewerEntry) {
		t.Errorf("got %v", err)
	}
	h.shutdown()
	equal(t, "entries", disk.snapshot(), want)
}

func TestWhichStorageIsUsed(t *testing.T) {
	type notStorage struct{ component.Component }
	for _, c := range []struct {
		yaml, disks, used, err string
	}{
		{disks: ""},
		{disks: "a", used: "a"},
		{disks: "a", yaml: "storage: none"},
		{disks: "a b", yaml: "storage: b", used: "b"},
		{disks: "a b", err: "set storage to one of [a b]"},
		{disks: "a", yaml: "storage: b", err: "b is no storage extension"},
		{disks: "a", yaml: "storage: health", err: "health is no storage extension"},
	} {
		host, disks := extensions{component.MustNewID("health"): notStorage{}}, map[string]*disk{}
		for name := range strings.FieldsSeq(c.disks) {
			disks[name] = newDisk()
			host[component.MustNewID(name)] = disks[name]
		}
		h := create(t, NewFactory(), c.yaml)
		if err := h.processor.Start(t.Context(), host); (err != nil) != (c.err != "") || !strings.Contains(fmt.Sprint(err), c.err) {
			t.Errorf("%+v: got %v", c, err)
		}
		h.shutdown()
		for name, disk := range disks {
			equal(t, fmt.Sprintf("%+v: %s is used", c, name), len(disk.snapshot()) > 0, name == c.used)
		}
	}
}

func TestTwoPipelinesCannotShareOneStorage(t *testing.T) {
	factory, host := NewFactory(), extensions{component.MustNewID("disk"): newDisk()}
	for _, h := range []*harness{create(t, factory, "storage: disk"), create(t, factory, "storage: disk")} {
		if err := h.processor.Start(t.Context(), host); !strings.Contains(fmt.Sprint(err), "genaiguard/2") {
			t.Errorf("with storage set, got %v", err)
		}
	}
}

func TestTwoPipelinesStartWithoutAStorageThatTheyDidNotAskFor(t *testing.T) {
	factory, disk := NewFactory(), newDisk()
	both := []*harness{create(t, factory, ""), create(t, factory, "")}
	for _, h := range both {
		must(t, h.processor.Start(t.Context(), disk.host()))
		equal(t, "warnings", h.logs.FilterMessageSnippet("Not using").Len(), 1)
	}
	for _, h := range both {
		h.send(mixed...)
		h.shutdown()
		equal(t, "spans", h.delivered(), eachOne)
	}
	equal(t, "entries", len(disk.snapshot()), 0)

	alone := create(t, factory, "")
	must(t, alone.processor.Start(t.Context(), disk.host()))
	alone.shutdown()
	equal(t, "a later processor of that name uses it", len(disk.snapshot()) > 0, true)
}

var writeStorage = flag.Bool("write-storage", false, "add the file of a new entryVersion to testdata")

// Users have these bytes on their disks. A file is added for each version, and none is changed.
func TestStorageOfEveryVersionOpens(t *testing.T) {
	fileOf := func(version int) string { return fmt.Sprintf("testdata/storage-v%d.json", version) }
	before := []testSpan{chat(1, 2, 1, 100), agent(1, 300), plain(2, 2, 1), agent(3, 400)}
	if *writeStorage {
		synctest.Test(t, func(t *testing.T) {
			h, disk := startWithDisk(t, "")
			ctx := client.NewContext(t.Context(), client.Info{Metadata: client.NewMetadata(map[string][]string{"tenant": {"a"}})})
			must(t, h.processor.ConsumeTraces(ctx, batchOf(before...)))
			h.answerWith(func(context.Context, ptrace.Traces) error { h.failWith(errBusy); return nil })
			h.send(chat(3, 2, 1, 400))
			h.shutdown()
			text, err := json.MarshalIndent(disk.snapshot(), "", " ")
			must(t, err)
			must(t, os.WriteFile(fileOf(entryVersion), append(text, '\n'), 0o644))
		})
	}
	for version := 1; version <= entryVersion; version++ {
		inBubble(t, fileOf(version), func(t *testing.T) {
			text, err := os.ReadFile(fileOf(version))
			must(t, err)
			disk := newDisk()
			must(t, json.Unmarshal(text, &disk.entries))
			h := startOn(t, disk.host(), "")
			pass(2 * time.Second)
			equal(t, "the span that awaited delivery", h.violations("invoke_agent"), []string{"usage_double_counted"})
			equal(t, "its tenant", h.clients[0].Metadata.Get("tenant"), []string{"a"})

			h.send(append(before, chat(1, 3, 1, 200), chat(2, 3, 2, 500), agent(2, 500))...)
			pass(untilSettled)
			equal(t, "duplicates", h.metric("duplicate_spans", ""), 4)
			equal(t, "sum", plainSum(h.output()), [2]int64{700, 70})
			equal(t, "flags", flagsIn(h.output()), map[string]int{"usage_double_counted": 3})
			equal(t, "damaged entries", h.metric("damaged_entries", ""), 0)
		})
	}
}
