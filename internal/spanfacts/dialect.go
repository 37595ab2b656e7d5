package spanfacts

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Dialect is the public type of that name, which documents the fields.
type Dialect struct {
	Name                          string
	Scope, BelowVersion, Provider string
	RoleKey                       string
	Roles                         map[string]string

	Input, Output, Total, CacheRead, CacheWrite, Reasoning, Cost []string
	InputLeavesOutCache, OutputLeavesOutReasoning                bool
	Content                                                      []string

	Model, ResponseID, AgentName, ToolName, ToolCallID, ToolRequests []string
}

// Scope is an instrumentation scope.
type Scope struct{ Name, Version string }

// place is one field of a dialect: where something is to be found.
type place struct {
	field     string
	meaning   Meaning
	locations []string
}

func (d *Dialect) places() []place {
	places := []place{
		{"input", Input, d.Input}, {"output", Output, d.Output}, {"total", Total, d.Total},
		{"cache_read", CacheRead, d.CacheRead}, {"cache_write", CacheWrite, d.CacheWrite},
		{"reasoning", Reasoning, d.Reasoning}, {"cost", Cost, d.Cost},
		{"model", requestModel, d.Model}, {"response_id", responseID, d.ResponseID},
		{"agent_name", agentName, d.AgentName}, {"tool_name", toolName, d.ToolName},
		{"tool_call_id", ToolID, d.ToolCallID}, {"tool_requests", callListReply, d.ToolRequests},
	}
	if d.RoleKey != "" {
		places = append(places, place{"role_key", roleWord, []string{d.RoleKey}})
	}
	return slices.DeleteFunc(places, func(p place) bool { return len(p.locations) == 0 })
}

func (d *Dialect) appliesTo(scope Scope) bool {
	return d.Scope == "" || strings.HasPrefix(scope.Name, d.Scope) &&
		(d.BelowVersion == "" || slices.Compare(versionOf(scope.Version), versionOf(d.BelowVersion)) < 0)
}

// versionOf returns the leading numbers of a version. One that has none is below any other.
func versionOf(text string) (numbers []int) {
	for part := range strings.SplitSeq(strings.TrimPrefix(text, "v"), ".") {
		n, err := strconv.Atoi(part)
		if err != nil {
			break
		}
		numbers = append(numbers, n)
	}
	return numbers
}

// Validate returns an error that names each bad field and its fault.
func (d *Dialect) Validate() error {
	var errs []error
	refuse := func(field, cause string) {
		errs = append(errs, fmt.Errorf("dialect %q: %s: %s", cmp.Or(d.Name, d.Scope), field, cause))
	}
	places, corrects := d.places(), d.InputLeavesOutCache || d.OutputLeavesOutReasoning
	switch {
	case len(places) == 0 && !corrects:
		refuse("input", "the dialect says nothing: name a key, or set input_leaves_out_cache")
	case d.Scope == "" && len(places) == 0:
		refuse("scope", "a correction without one would change every span")
	case d.Scope == "" && d.BelowVersion != "":
		refuse("below_version", "it needs a scope")
	}
	if d.BelowVersion != "" && versionOf(d.BelowVersion) == nil {
		refuse("below_version", fmt.Sprintf("%q is no version such as 1.2.0", d.BelowVersion))
	}
	if d.Provider != "" && !corrects {
		refuse("provider", "it only narrows input_leaves_out_cache and output_leaves_out_reasoning")
	}
	if (d.RoleKey == "") != (len(d.Roles) == 0) {
		refuse("role_key", "it needs roles, and they need it")
	}
	for _, word := range slices.Sorted(maps.Keys(d.Roles)) {
		if _, known := roleNames[d.Roles[word]]; !known {
			refuse("roles", fmt.Sprintf("%q is no role: use one of %s", d.Roles[word], strings.Join(slices.Sorted(maps.Keys(roleNames)), ", ")))
		}
	}
	fieldOf := map[string]string{}
	for _, p := range places {
		for _, location := range p.locations {
			if cause := faultOf(location, p.meaning); cause != "" {
				refuse(p.field, fmt.Sprintf("%q %s", location, cause))
			} else if other := fieldOf[location]; other != "" && other != p.field {
				refuse(p.field, fmt.Sprintf("%q is also under %s", location, other))
			}
			fieldOf[location] = p.field
		}
	}
	for _, key := range d.Content {
		if !slices.ContainsFunc(slices.Collect(maps.Keys(fieldOf)), func(l string) bool { return strings.HasPrefix(l, key+"#") }) {
			refuse("content", fmt.Sprintf("no path leads into %q", key))
		}
	}
	return errors.Join(errs...)
}

func faultOf(location string, m Meaning) string {
	key, path, hasPath := strings.Cut(location, "#")
	switch {
	case strings.TrimSpace(key) == "":
		return "has no attribute key"
	case strings.Contains(key, "*"):
		return "has a * in its key; only a path may"
	case strings.HasPrefix(key, "genaiguard."):
		return "is in the guard's own namespace"
	case hasPath && (path == "" || slices.Contains(strings.Split(path, "."), "")):
		return "has an empty step in its path: write key#field.field"
	case hasPath && (m == ToolID || m == callListReply):
		return "must be a whole attribute, without a path"
	}
	return ""
}
