package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/genaiguard/genaiguard"
)

// commandFlags holds the flags that choose the rules, which every command takes.
type commandFlags struct {
	*pflag.FlagSet
	options []genaiguard.Option
}

func newCommandFlags(help string, c console) *commandFlags {
	f := &commandFlags{FlagSet: pflag.NewFlagSet("genaiguard", pflag.ContinueOnError)}
	f.SortFlags = false
	f.SetOutput(c.err)
	f.Usage = func() {
		fmt.Fprintf(c.out, "%s\nFlags:\n%s\nRules:\n", help, f.FlagUsagesWrapped(100))
		for _, rule := range genaiguard.Rules() {
			fmt.Fprintf(c.out, "  %v\n", rule)
		}
	}
	f.Func("accounting", "`name` of the way to settle tokens reported twice: by_evidence (default), leaf_only, remainder or root_only", f.setAccounting)
	f.Func("mode", "`name` of the default actions: lenient (default), strict or observe", f.setMode)
	f.Func("action", "one rule's action, as `rule=action`, with ignore, flag, strip or reject; may be repeated", f.setActions)
	f.Func("dialects", "YAML `file` that says where an unknown emitter writes its counts; may be repeated", f.addDialects)
	return f
}

func (f *commandFlags) addDialects(path string) error {
	options, err := readDialects(path)
	f.options = append(f.options, options...)
	return err
}

func (f *commandFlags) setAccounting(text string) error {
	var accounting genaiguard.Accounting
	err := accounting.UnmarshalText([]byte(text))
	f.options = append(f.options, genaiguard.WithAccounting(accounting))
	return err
}

func (f *commandFlags) setMode(text string) error {
	var mode genaiguard.Mode
	err := mode.UnmarshalText([]byte(text))
	f.options = append(f.options, genaiguard.WithMode(mode))
	return err
}

func (f *commandFlags) setActions(text string) error {
	for pair := range strings.SplitSeq(text, ",") {
		ruleName, actionName, ok := strings.Cut(strings.TrimSpace(pair), "=")
		if !ok {
			return errors.New("write rule=action, such as tool_call_id_orphaned=ignore")
		}
		var rule genaiguard.Rule
		var action genaiguard.Action
		if err := rule.UnmarshalText([]byte(ruleName)); err != nil {
			return err
		}
		if err := action.UnmarshalText([]byte(actionName)); err != nil {
			return err
		}
		f.options = append(f.options, genaiguard.WithAction(rule, action))
	}
	return nil
}

// choice defines a flag that takes one of a few words. It is empty until it is set.
func (f *commandFlags) choice(name, usage string, words ...string) *string {
	chosen := new(string)
	f.Func(name, usage, func(text string) error {
		if *chosen = strings.ToLower(text); !slices.Contains(words, *chosen) {
			return fmt.Errorf("use %s", strings.Join(words, " or "))
		}
		return nil
	})
	return chosen
}

// withTwoDashes takes Go's way of writing a flag too. Otherwise -output would name the file "utput".
func (f *commandFlags) withTwoDashes(args []string) []string {
	args = slices.Clone(args)
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		name, _, _ := strings.Cut(args[i], "=")
		if name, ok := strings.CutPrefix(name, "-"); ok && f.Lookup(name) != nil {
			args[i] = "-" + args[i]
		}
	}
	return args
}

// parse returns a gatherer with the rules that the flags describe.
func (f *commandFlags) parse(args []string) (*gatherer, error) {
	if err := f.Parse(f.withTwoDashes(args)); err != nil {
		return nil, err
	}
	return newGatherer(f.options)
}
