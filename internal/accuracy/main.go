// Command accuracy compares ways of adding up the recorded traces with what their
// scripted models billed. It prints the tables in docs/accuracy.md.
package main

import (
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"strings"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/internal/recorded"
	"github.com/genaiguard/genaiguard/internal/spanfacts"
)

func main() {
	if err := compare(os.Stdout, "testdata/recorded"); err != nil {
		log.Fatal(err)
	}
}

type method struct {
	name  string
	total func([]genaiguard.Span) genaiguard.Usage
}

// Every method reads every dialect, so that only the choice of spans differs.
var methods = []method{
	{"Plain sum", func(spans []genaiguard.Span) genaiguard.Usage { return genaiguard.Audit(spans).PlainSum }},
	{"Skip agent spans", func(spans []genaiguard.Span) genaiguard.Usage {
		return genaiguard.Audit(slices.DeleteFunc(slices.Clone(spans), func(s genaiguard.Span) bool {
			return spanfacts.RoleSoFar(s.Attributes, spanfacts.Plain) == spanfacts.Agent
		})).PlainSum
	}},
	{"Leaf only", func(spans []genaiguard.Span) genaiguard.Usage {
		report := genaiguard.Audit(spans, genaiguard.WithAccounting(genaiguard.LeafOnly))
		total := report.Counted
		for _, v := range report.Violations {
			if v.Rule == genaiguard.UsageDuplicateCall { // pairing twins is the guard's own doing
				total.InputTokens += v.Reported.InputTokens
				total.OutputTokens += v.Reported.OutputTokens
			}
		}
		return total
	}},
	{"genaiguard", guard},
}

func guard(spans []genaiguard.Span) genaiguard.Usage { return genaiguard.Audit(spans).Counted }

func size(u genaiguard.Usage) int64 { return u.InputTokens + u.OutputTokens }

func compare(w io.Writer, folder string) error {
	files, err := recorded.Load(folder)
	if err != nil {
		return err
	}
	fmt.Fprintf(w, "| Method | Equal to the bill, of %d | Over | Under | Worst |\n|---|--:|--:|--:|--:|\n", len(files))
	for _, m := range methods {
		var equal, over, under int
		worst := 1.0
		for _, file := range files {
			switch total := m.total(file.Spans); {
			case total == file.Billed:
				equal++
			case size(total) > size(file.Billed):
				over++
				worst = max(worst, float64(size(total))/float64(size(file.Billed)))
			default:
				under++
			}
		}
		fmt.Fprintf(w, "| %s | %d | %d | %d | %.1fx |\n", m.name, equal, over, under, worst)
	}

	fmt.Fprint(w, "\n| Trace that the guard misses | Billed | Counted | Why |\n|---|--:|--:|---|\n")
	for _, file := range files {
		if total := guard(file.Spans); total != file.Billed {
			fmt.Fprintf(w, "| `%s` | %d / %d | %d / %d | %s |\n", strings.TrimSuffix(file.Name, ".json"),
				file.Billed.InputTokens, file.Billed.OutputTokens, total.InputTokens, total.OutputTokens, file.Limit)
		}
	}
	return nil
}
