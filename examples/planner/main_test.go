package main

import (
	"os"
	"strings"
	"testing"
)

func TestTheREADMEShowsWhatItPrints(t *testing.T) {
	var output strings.Builder
	if err := compare(&output); err != nil {
		t.Fatal(err)
	}
	if want := "sums 4800 in / 500 out; the bill is 4800 in / 500 out\n"; !strings.HasSuffix(output.String(), want) {
		t.Errorf("the output does not end in %q:\n%s", want, &output)
	}
	readme, err := os.ReadFile("../../README.md")
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(string(readme), output.String()) {
		t.Errorf("the README does not show this output:\n%s", &output)
	}
}
