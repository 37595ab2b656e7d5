package main

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/genaiguard/genaiguard"
)

// invoice is what the provider billed. A count that was not given is nil, and is not compared.
type invoice struct {
	Input     *int64  `json:"input_tokens,omitzero"`
	Output    *int64  `json:"output_tokens,omitzero"`
	Tolerance float64 `json:"tolerance"`
}

type reconciliation struct {
	invoice
	Matches bool `json:"matches"`
}

func invoiceFlags(f *commandFlags) *invoice {
	bill := &invoice{Tolerance: 0.05}
	f.Func("billed-input", "input `tokens` on the invoice, to compare with the counted total", setTokens(&bill.Input))
	f.Func("billed-output", "output `tokens` on the invoice", setTokens(&bill.Output))
	f.Func("tolerance", "`share` by which a total may differ from the invoice, as 5% (default) or 0.05", bill.setTolerance)
	return bill
}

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
	bill.Tolerance = share
	return nil
}

// reconcile returns nil when there is no invoice.
func (bill *invoice) reconcile(totals genaiguard.Totals) *reconciliation {
	if bill.Input == nil && bill.Output == nil {
		return nil
	}
	billed := totals.Counted
	if bill.Input != nil {
		billed.InputTokens = *bill.Input
	}
	if bill.Output != nil {
		billed.OutputTokens = *bill.Output
	}
	return &reconciliation{*bill, totals.Reconcile(billed, bill.Tolerance) == nil}
}
