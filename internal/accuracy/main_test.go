package main

import (
	"os"
	"strings"
	"testing"
)

func TestTheDocsAreCurrent(t *testing.T) {
	var tables strings.Builder
	if err := compare(&tables, "../../testdata/recorded"); err != nil {
		t.Fatal(err)
	}
	page, err := os.ReadFile("../../docs/accuracy.md")
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(string(page), tables.String()) {
		t.Errorf("docs/accuracy.md lacks these tables:\n%s", &tables)
	}
}
