package genaiguardprocessor

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/confmap/confmaptest"
	"go.opentelemetry.io/otel/attribute"

	"github.com/genaiguard/genaiguard"
)

func TestConfigLoads(t *testing.T) {
	file, err := confmaptest.LoadConf("testdata/config.yaml")
	must(t, err)
	for id, want := range map[string]*Config{
		"genaiguard": createDefaultConfig().(*Config),
		"genaiguard/all": {
			Mode: genaiguard.Observe,
			Actions: map[genaiguard.Rule]genaiguard.Action{
				genaiguard.ToolCallIDOrphaned: genaiguard.Ignore,
				genaiguard.UsageInvalid:       genaiguard.Strip,
			},
			Accounting:       genaiguard.LeafOnly,
			AggregatePrefix:  "gen_ai.aggregated_usage.",
			Dialects:         []genaiguard.Dialect{{Name: "acme", Scope: "acme.", Input: []string{"acme.in"}, InputLeavesOutCache: true}},
			MetricAttributes: []attribute.Key{"tenant"},
			Storage:          new(component.MustNewIDWithName("file_storage", "guard")),
			WaitDuration:     2 * time.Second, MaxWaitDuration: 20 * time.Second,
			MaxBufferedSpans: 10, MaxBufferedBytes: 2000,
			RememberDuration:   3 * time.Hour,
			MaxRememberedSpans: 30, MaxRememberedLinks: 40,
		},
	} {
		settings, err := file.Sub(id)
		must(t, err)
		got := createDefaultConfig().(*Config)
		must(t, settings.Unmarshal(got))
		must(t, confmap.Validate(got))
		if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(Config{}), cmpopts.EquateComparable(component.ID{})); diff != "" {
			t.Errorf("%s (-want +got):\n%s", id, diff)
		}
	}
}

func TestBadConfigNamesTheCause(t *testing.T) {
	for yaml, want := range map[string]string{
		"mode: strict":                      "never drops a span",
		"mode: loose":                       "loose",
		"mode: 77":                          "mode",
		"actions: {usage_missing: reject}":  "actions::usage_missing",
		"actions: {usage_missing: delete}":  "delete",
		"actions: {no_such_rule: flag}":     "no_such_rule",
		"accounting: guess":                 "guess",
		"aggregate_prefix: gen_ai.usage.x.": "prefix",
		`aggregate_prefix: ""`:              "prefix",
		"wait_duration: 0s":                 "wait_duration must be above zero",
		"max_wait_duration: -1s":            "max_wait_duration must be above zero",
		"max_buffered_spans: 0":             "max_buffered_spans must be above zero",
		"max_buffered_bytes: -1":            "max_buffered_bytes must be above zero",
		"remember_duration: 0s":             "remember_duration must be above zero",
		"max_remembered_spans: 0":           "max_remembered_spans must be above zero",
		"max_remembered_links: 0":           "max_remembered_links must be above zero",
		`metric_attributes: [""]`:           "empty key",

		"dialects: [{name: acme, role_key: kind, roles: {llm: oracle}}]": `dialect "acme": roles: "oracle" is no role`,
		"dialects: [{name: acme, input: [x], below_version: v1}]":        `dialect "acme": below_version: it needs a scope`,
		"dialects: [{name: acme, inputs: [x]}]":                          "inputs",

		"wait: 1s": "wait",
	} {
		if _, err := parseConfig(yaml); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", yaml, err, want)
		}
	}
}
