package main

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"github.com/genaiguard/genaiguard"
)

// The keys that are no attributes.
const (
	byModel = "model"
	byAgent = "agent"
	byDay   = "day"
)

// A ledger adds up what is counted in a period, with a row for each set of values of its keys.
type ledger struct {
	keys   []string
	period period
	rows   map[string]*ledgerRow
	total  ledgerRow
}

type ledgerRow struct {
	values                      []string
	calls, callsWithoutUsage    int64
	tokens                      [len(figures)]int64
	cost                        float64
	inputInDoubt, outputInDoubt int64
}

func newLedger(keys []string, p period) (*ledger, error) {
	l := &ledger{keys: keys, period: p, rows: map[string]*ledgerRow{}}
	columns := l.columns()
	for i, key := range keys {
		if key == "" || slices.Contains(columns[i+1:], key) {
			return nil, fmt.Errorf("--by: %q is empty, given twice, or the name of another column", key)
		}
	}
	return l, nil
}

// attributes returns the keys whose values come from attributes.
func (l *ledger) attributes() []string {
	return slices.DeleteFunc(slices.Clone(l.keys), func(key string) bool { return key == byModel || key == byAgent || key == byDay })
}

// add takes a span with its values of the attributes, in their order.
func (l *ledger) add(span *genaiguard.SpanReport, attributeValues []string) {
	if span.High == (genaiguard.Usage{}) && span.Cost == 0 || !l.period.includes(span.Start) {
		return
	}
	values := make([]string, len(l.keys))
	for i, key := range l.keys {
		switch key {
		case byModel:
			values[i] = span.Model
		case byAgent:
			values[i] = span.Agent
		case byDay:
			values[i] = l.period.dayOf(span.Start)
		default:
			values[i], attributeValues = attributeValues[0], attributeValues[1:]
		}
	}
	l.rowOf(values).add(span)
	l.total.add(span)
}

func (l *ledger) rowOf(values []string) *ledgerRow {
	id := make([]byte, 0, 128)
	for _, value := range values {
		id = append(binary.AppendUvarint(id, uint64(len(value))), value...)
	}
	row := l.rows[string(id)]
	if row == nil {
		row = &ledgerRow{values: values}
		l.rows[string(id)] = row
	}
	return row
}

func (r *ledgerRow) add(span *genaiguard.SpanReport) {
	for i, f := range figures {
		r.tokens[i] += f.of(span.Counted)
	}
	r.cost += span.Cost
	if !isBounded(span.High) {
		r.calls++
		r.callsWithoutUsage++
		return
	}
	hasOnlyATotal := span.Reported.InputTokens+span.Reported.OutputTokens == 0 && span.High.InputTokens > 0
	if span.Counted.InputTokens+span.Counted.OutputTokens > 0 || hasOnlyATotal {
		r.calls++
	}
	r.inputInDoubt += span.High.InputTokens - span.Low.InputTokens
	r.outputInDoubt += span.High.OutputTokens - span.Low.OutputTokens
}

func (l *ledger) sortedRows() []*ledgerRow {
	return slices.SortedFunc(maps.Values(l.rows), func(a, b *ledgerRow) int { return slices.Compare(a.values, b.values) })
}

func (l *ledger) columns() []string {
	columns := append(slices.Clone(l.keys), "calls")
	for _, f := range figures {
		columns = append(columns, f.field())
	}
	return append(columns, "cost", "input_in_doubt", "output_in_doubt", "calls_without_usage")
}

// numbers returns the cells that follow the row's values, in the order of the columns.
func (r *ledgerRow) numbers(format func(int64) string) []string {
	cells := []string{format(r.calls)}
	for _, n := range r.tokens {
		cells = append(cells, format(n))
	}
	return append(cells, costText(r.cost), format(r.inputInDoubt), format(r.outputInDoubt), format(r.callsWithoutUsage))
}

// keysWithNoValue returns the attributes that are empty in every row, and so may be misspelt.
func (l *ledger) keysWithNoValue() []string {
	if len(l.rows) == 0 {
		return nil
	}
	return slices.DeleteFunc(l.attributes(), func(key string) bool {
		column := slices.Index(l.keys, key)
		for _, row := range l.rows {
			if row.values[column] != "" {
				return true
			}
		}
		return false
	})
}
