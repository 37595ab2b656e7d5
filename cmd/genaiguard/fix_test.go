package main

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/genaiguard/genaiguard/cmd/genaiguard/internal/tracefile"
)

func TestFixLeavesAllElseIntact(t *testing.T) {
	original := parse(contents(doubled))
	fixed := parse(execute(t, nil, "fix", "--aggregate-prefix", "moved", doubled).want(t, exitClean).out)

	// Undo the repair. It may reorder the attributes of the span that it edits.
	before := map[pcommon.SpanID]pcommon.Map{}
	for _, span := range tracefile.Spans(original) {
		before[span.SpanID()] = span.Attributes()
	}
	moved := 0
	for _, span := range tracefile.Spans(fixed) {
		undone := map[string]any{}
		for key, value := range span.Attributes().AsRaw() {
			if rest, ok := strings.CutPrefix(key, "moved."); ok {
				key, moved = "gen_ai.usage."+rest, moved+1
			}
			if !strings.HasPrefix(key, "genaiguard.") {
				undone[key] = value
			}
		}
		if diff := cmp.Diff(before[span.SpanID()].AsRaw(), undone); diff != "" {
			t.Errorf("%s (-want +got):\n%s", span.Name(), diff)
		}
		before[span.SpanID()].CopyTo(span.Attributes())
	}
	if diff := cmp.Diff(asLine(original), asLine(fixed)); diff != "" || moved < 2 {
		t.Errorf("%d keys moved (-want +got):\n%s", moved, diff)
	}
}

func TestFixReadsAStreamAndWritesEachFormat(t *testing.T) {
	lines := strings.Join(doubledLines(), "")
	for name, start := range map[string]string{"out.json": "{", "out.pb": "\n", "out.jsonl.gz": "\x1f\x8b", "out.pb.gz": "\x1f\x8b"} {
		folder := t.TempDir()
		t.Setenv("TMPDIR", folder)
		path := save(folder, name, "an older output")
		execute(t, strings.NewReader(lines), "fix", "-o", path).want(t, exitClean, "wrote 4 spans")
		if got := checkJSON(t, nil, path); !got.Clean || got.PlainSum != doubledTotal || !strings.HasPrefix(contents(path), start) {
			t.Errorf("%s starts with %.2q and gives %+v", name, contents(path), got)
		}
		wantOnly(t, folder, name)
	}
}

func TestFixRepairsEveryCopyOfASpan(t *testing.T) {
	fixed := execute(t, nil, "fix", doubled, doubled).want(t, exitClean, "kept 4 repeats").out
	if once := execute(t, nil, "fix", doubled).out; fixed != once+once {
		t.Errorf("the copies differ:\n%s", fixed)
	}
}

func TestFixLeavesOutOnlyRejectedSpans(t *testing.T) {
	fixed := execute(t, nil, "fix", "--mode", "strict", doubled).want(t, exitClean, "wrote 3 spans", "left out 1 span").out
	if spans, sum := parse(fixed).SpanCount(), standardSum(fixed); spans != 3 || sum != doubledTotal {
		t.Errorf("%d spans, with %v", spans, sum)
	}
}

func TestFixNeverWritesOverAnInput(t *testing.T) {
	folder := t.TempDir()
	path := save(folder, "in.json", contents(doubled))
	hard, soft := filepath.Join(folder, "hard"), filepath.Join(folder, "soft")
	must(0, errors.Join(os.Link(path, hard), os.Symlink(path, soft)))
	file := must(os.OpenFile(path, os.O_RDWR|os.O_APPEND, 0))
	t.Cleanup(func() { _ = file.Close() })

	const refusal = "never writes over"
	for _, pair := range [][2]string{{path, path}, {path, hard}, {path, soft}, {soft, path}, {folder, path}, {"-", path}} {
		execute(t, file, "fix", pair[0], "-o", pair[1]).want(t, exitUnusable, refusal)
	}
	var complaints strings.Builder
	code := run(t.Context(), []string{"fix", path}, console{nil, file, &complaints})
	result{code: code, err: complaints.String()}.want(t, exitUnusable, refusal)

	if contents(path) != contents(doubled) {
		t.Error("the input has changed")
	}
	wantOnly(t, folder, "hard", "in.json", "soft")
}

func TestAFailedFixLeavesTheOutputAsItWas(t *testing.T) {
	folder := t.TempDir()
	path := save(folder, "out.json", "an older output")
	for _, output := range []string{path, filepath.Join(folder, "new.json"), "-"} {
		if got := execute(t, strings.NewReader("{"), "fix", doubled, "-", "-o", output).want(t, exitUnusable); got.out != "" {
			t.Errorf("wrote %s", got.out)
		}
	}
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	result{code: run(ctx, []string{"fix", doubled, "-o", path}, console{nil, io.Discard, io.Discard})}.want(t, exitUnusable)

	if got := contents(path); got != "an older output" {
		t.Errorf("the output holds %s", got)
	}
	wantOnly(t, folder, "out.json")
}

func TestSecondReadingIsTheSameOrFails(t *testing.T) {
	for later, want := range map[string]error{"first\nappended\n": nil, "other\n": errChanged, "fir": errChanged} {
		folder := t.TempDir()
		inputs := must(findInputs([]string{save(folder, "in", "first\n")}, console{}))
		again, release := rereadable(inputs)
		read := func(in *input) (string, error) {
			r := must(in.open())
			text, err := io.ReadAll(r)
			return string(text), errors.Join(err, r.Close())
		}
		first := must(read(inputs[0]))
		save(folder, "in", later)
		if second, err := read(again[0]); !errors.Is(err, want) || err == nil && second != first {
			t.Errorf("after %q: read %q, error %v", later, second, err)
		}
		release()
	}
}

func wantOnly(t *testing.T, folder string, names ...string) {
	t.Helper()
	var got []string
	for _, entry := range must(os.ReadDir(folder)) {
		got = append(got, entry.Name())
	}
	if diff := cmp.Diff(names, got); diff != "" {
		t.Errorf("files (-want +got):\n%s", diff)
	}
}
