package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/genaiguard/genaiguard"
	"github.com/genaiguard/genaiguard/render"
)

var errNoDialects = errors.New("it must hold a list of dialects, bare or under the key dialects")

// readDialects returns an option for each dialect in a YAML file.
func readDialects(path string) (options []genaiguard.Option, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	for documents := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := documents.Decode(&document); {
		case errors.Is(err, io.EOF) && options == nil:
			return nil, errNoDialects
		case errors.Is(err, io.EOF):
			return options, nil
		case err != nil:
			return nil, err
		}
		entries, err := dialectList(document.Content[0])
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			option, err := dialectOption(entry)
			if err != nil {
				return nil, err
			}
			options = append(options, option)
		}
	}
}

func dialectList(top *yaml.Node) ([]*yaml.Node, error) {
	if top.Kind == yaml.MappingNode {
		for pair := range slices.Chunk(top.Content, 2) {
			if pair[0].Value != "dialects" {
				return nil, fmt.Errorf("line %d: unknown field %q: %w", pair[0].Line, render.Text(pair[0].Value), errNoDialects)
			}
		}
		if len(top.Content) == 2 {
			top = top.Content[1]
		}
	}
	if top.Kind != yaml.SequenceNode {
		return nil, fmt.Errorf("line %d: %w", top.Line, errNoDialects)
	}
	return top.Content, nil
}

// dialectOption decodes field by field, as the YAML library takes no string for a list.
func dialectOption(entry *yaml.Node) (genaiguard.Option, error) {
	var written map[string]yaml.Node
	if entry.Decode(&written) != nil {
		return nil, fmt.Errorf("line %d: a dialect must be a map, with each field once", entry.Line)
	}
	var dialect genaiguard.Dialect
	fields := map[string]reflect.Value{}
	for field, value := range reflect.ValueOf(&dialect).Elem().Fields() {
		fields[field.Tag.Get("yaml")] = value
	}
	for _, name := range slices.Sorted(maps.Keys(written)) {
		node := written[name]
		field, known := fields[name]
		if !known {
			return nil, fmt.Errorf("line %d: unknown field %q: use %s", node.Line, render.Text(name), strings.Join(slices.Sorted(maps.Keys(fields)), ", "))
		}
		if field.Kind() == reflect.Slice && node.ShortTag() == "!!str" {
			node = yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{new(node)}}
		}
		if node.Decode(field.Addr().Interface()) != nil {
			return nil, fmt.Errorf("line %d: %s must be %s", node.Line, name, fieldForms[field.Kind()])
		}
	}
	option := genaiguard.WithDialect(dialect)
	if _, err := newAuditor(option); err != nil {
		return nil, fmt.Errorf("line %d: %w", entry.Line, err)
	}
	return option, nil
}

var fieldForms = map[reflect.Kind]string{
	reflect.String: "a string", reflect.Bool: "true or false", reflect.Slice: "a string or a list of strings", reflect.Map: "a map of words to roles",
}
