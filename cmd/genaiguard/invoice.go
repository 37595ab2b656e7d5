package main

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/genaiguard/genaiguard"
)

// invoice is what the provider billed.
type invoice struct {
	// tokens has a count for each figure. One that was not given is nil, and is not compared.
	tokens    [len(figures)]*int64
	tolerance float64
}

type reconciliation struct {
	invoice
	// differing names the figures that are beyond the tolerance.
	differing []string
}

func (r *reconciliation) matches() bool { return len(r.differing) == 0 }

func invoiceFlags(f *commandFlags) *invoice {
	bill := &invoice{tolerance: 0.05}
	for i, figure := range figures {
		f.Func("billed-"+strings.ReplaceAll(figure.name, " ", "-"), figure.name+" `tokens` on the invoice, to compare with the counted total", setTokens(&bill.tokens[i]))
	}
	f.Func("tolerance", "`share` by which a total may differ from the invoice, as 5% (default) or 0.05", bill.setTolerance)
	return bill
}

func (bill *invoice) isGiven() bool { return bill.tokens != [len(figures)]*int64{} }

func setTokens(count **int64) func(string) error {
	return func(text string) error {
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil || n < 0 {
			return errors.New("write a whole number of tokens with digits only, such as 1200000")
		}
		*count = &n
		return nil
	}
}

func (bill *invoice) setTolerance(text string) error {
	number, isPercent := strings.CutSuffix(text, "%")
	share, err := strconv.ParseFloat(number, 64)
	// A bare 5 is surely no 500%, and to take it so would pass any total.
	if err != nil || math.IsNaN(share) || math.IsInf(share, 0) || share < 0 || !isPercent && share >= 1 {
		return errors.New("write a percentage such as 5%, or a fraction below 1 such as 0.05")
	}
	if isPercent {
		share /= 100
	}
	bill.tolerance = share
	return nil
}

// reconcile returns nil when there is no invoice.
func (bill *invoice) reconcile(counted genaiguard.Usage) *reconciliation {
	if !bill.isGiven() {
		return nil
	}
	r := &reconciliation{invoice: *bill}
	for i, figure := range figures {
		if billed := bill.tokens[i]; billed != nil && !isWithin(figure.of(counted), *billed, bill.tolerance) {
			r.differing = append(r.differing, figure.name)
		}
	}
	return r
}

// isWithin compares one figure by itself, so that a billed zero is compared too.
func isWithin(counted, billed int64, tolerance float64) bool {
	totals := genaiguard.Totals{Counted: genaiguard.Usage{InputTokens: counted}}
	return totals.Reconcile(genaiguard.Usage{InputTokens: billed}, tolerance) == nil
}
