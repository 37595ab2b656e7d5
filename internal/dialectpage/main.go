// Command dialectpage prints docs/dialects.md from the table of built-in dialects.
package main

import (
	"cmp"
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/genaiguard/genaiguard/internal/spanfacts"
)

//go:embed introduction.md
var introduction string

func main() { fmt.Print(page(spanfacts.BuiltIn())) }

const correctionsHeading = `
## Emitters whose input leaves out the cache

A small cache count beside a larger input proves nothing, so these emitters are listed. The guard adds their cached
tokens to the input, and flags the span ` + "`usage_understated`" + `.

| Emitter | Scope | Versions | Provider |
|---|---|---|---|
`

func page(dialects []spanfacts.Dialect) string {
	var sections, corrections string
	for _, d := range dialects {
		if rows := fieldRows(&d); rows != "" {
			sections += "\n## " + d.Name + "\n\n| Field | Value |\n|---|---|\n" + limitRows(&d) + rows
		} else {
			corrections += correctionRow(&d)
		}
	}
	return introduction + sections + correctionsHeading + corrections
}

func limitRows(d *spanfacts.Dialect) string {
	rows := row("scope", d.Scope) + row("below_version", d.BelowVersion) + row("provider", d.Provider)
	if d.InputLeavesOutCache {
		rows += row("input_leaves_out_cache", "true")
	}
	if d.OutputLeavesOutReasoning {
		rows += row("output_leaves_out_reasoning", "true")
	}
	return rows
}

// fieldRows is empty for a dialect that names no key, and only corrects a count.
func fieldRows(d *spanfacts.Dialect) string {
	return row("role_key", d.RoleKey) + roleRows(d.Roles) +
		row("input", d.Input...) + row("output", d.Output...) + row("total", d.Total...) +
		row("cache_read", d.CacheRead...) + row("cache_write", d.CacheWrite...) + row("reasoning", d.Reasoning...) +
		row("cost", d.Cost...) + row("content", d.Content...) +
		row("model", d.Model...) + row("response_id", d.ResponseID...) + row("agent_name", d.AgentName...) +
		row("tool_name", d.ToolName...) + row("tool_call_id", d.ToolCallID...) + row("tool_requests", d.ToolRequests...)
}

func roleRows(roles map[string]string) (rows string) {
	wordsOf := map[string][]string{}
	for _, word := range slices.Sorted(maps.Keys(roles)) {
		wordsOf[roles[word]] = append(wordsOf[roles[word]], word)
	}
	for _, role := range slices.Sorted(maps.Keys(wordsOf)) {
		rows += row("roles: "+role, wordsOf[role]...)
	}
	return rows
}

func correctionRow(d *spanfacts.Dialect) string {
	versions := "All"
	if d.BelowVersion != "" {
		versions = "Below " + d.BelowVersion
	}
	return fmt.Sprintf("| %s | %s | %s | %s |\n", d.Name, code(d.Scope), versions, cmp.Or(code(d.Provider), "Any"))
}

// row is empty for a field without a value.
func row(field string, values ...string) string {
	if text := code(values...); text != "" {
		return "| " + field + " | " + text + " |\n"
	}
	return ""
}

func code(values ...string) string {
	if text := strings.Join(values, "`, `"); text != "" {
		return "`" + text + "`"
	}
	return ""
}
