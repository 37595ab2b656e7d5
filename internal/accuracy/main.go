// Command accuracy compares the guard's total for each recording with what its
// scripted model billed. It prints the tables in docs/accuracy.md.
package main

import (
	"fmt"
	"log"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/internal/recorded"
)

func main() {
	text, err := tables("testdata")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(text)
}

type verdict string

const (
	exact         verdict = "exact"
	flagged       verdict = "flagged"
	silentlyWrong verdict = "silently wrong"
)

// run is one recording, and what the guard makes of it.
type run struct {
	recorded.File
	totals genaiguard.Totals
}

// isBill also compares the cache and reasoning counts, where the bill gives them.
func (r *run) isBill(usage genaiguard.Usage) bool {
	bill := r.Details
	bill.InputTokens, bill.OutputTokens = r.Billed.InputTokens, r.Billed.OutputTokens
	return genaiguard.Totals{Counted: usage}.Reconcile(bill, 0) == nil
}

func (r *run) verdict() verdict {
	switch {
	case r.isBill(r.totals.Counted):
		return exact
	case r.totals.Ambiguous:
		return flagged
	}
	return silentlyWrong
}

func tables(testdata string) (string, error) {
	var sections []string
	for _, folder := range []string{"recorded", "conformance"} {
		files, err := recorded.Load(filepath.Join(testdata, folder))
		if err != nil {
			return "", err
		}
		var runs []run
		for _, file := range files {
			runs = append(runs, run{file, genaiguard.Audit(file.Spans).Totals})
		}
		sections = append(sections, "## `testdata/"+folder+"`\n", stackTable(runs), missTable(runs))
	}
	return strings.Join(sections, "\n"), nil
}

func stackTable(runs []run) string {
	byStack := map[string][]run{}
	for _, r := range runs {
		stack, _, _ := strings.Cut(r.Name, "-")
		byStack[stack] = append(byStack[stack], r)
	}
	table := "| Stack | Runs | Plain sum is the bill | Exact | Flagged | Silently wrong | False alarms |\n|---|--:|--:|--:|--:|--:|--:|\n"
	table += stackRow("**All**", runs)
	for _, stack := range slices.Sorted(maps.Keys(byStack)) {
		table += stackRow("`"+stack+"`", byStack[stack])
	}
	return table
}

func stackRow(name string, runs []run) string {
	var plainSums, falseAlarms int
	verdicts := map[verdict]int{}
	for _, r := range runs {
		verdicts[r.verdict()]++
		if r.isBill(r.totals.PlainSum) {
			plainSums++
		}
		if r.verdict() == exact && r.totals.Ambiguous {
			falseAlarms++
		}
	}
	return fmt.Sprintf("| %s | %d | %d | %d | %d | %d | %d |\n",
		name, len(runs), plainSums, verdicts[exact], verdicts[flagged], verdicts[silentlyWrong], falseAlarms)
}

func missTable(runs []run) string {
	table := "| Run that is not exact | Result | Billed | Counted | Why |\n|---|---|--:|--:|---|\n"
	for _, r := range runs {
		if r.verdict() != exact {
			table += fmt.Sprintf("| `%s` | %s | %s | %s | %s |\n",
				strings.TrimSuffix(r.Name, ".json"), r.verdict(), counts(r.Billed), counts(r.totals.Counted), r.Limit)
		}
	}
	return table
}

func counts(u genaiguard.Usage) string { return fmt.Sprintf("%d / %d", u.InputTokens, u.OutputTokens) }
