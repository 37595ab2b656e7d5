package main

import (
	"math"
	"strconv"
	"strings"

	"github.com/genaiguard/genaiguard"
)

// A figure is one of the counts of a usage.
type figure struct {
	name string
	// isDetail says that it is a part of the input or of the output.
	isDetail bool
	of       func(genaiguard.Usage) int64
}

var figures = [...]figure{
	{"input", false, func(u genaiguard.Usage) int64 { return u.InputTokens }},
	{"output", false, func(u genaiguard.Usage) int64 { return u.OutputTokens }},
	{"cache read", true, func(u genaiguard.Usage) int64 { return u.CacheReadTokens }},
	{"cache write", true, func(u genaiguard.Usage) int64 { return u.CacheWriteTokens }},
	{"reasoning", true, func(u genaiguard.Usage) int64 { return u.ReasoningTokens }},
}

// field is the figure's name in JSON and CSV.
func (f figure) field() string { return strings.ReplaceAll(f.name, " ", "_") + "_tokens" }

// isBounded is false for the High of a usage that lacks a call's counts.
func isBounded(high genaiguard.Usage) bool { return high.InputTokens != math.MaxInt64 }

// roundCost drops the noise that adding floats leaves, as in 0.30000000000000004.
func roundCost(cost float64) float64 { return math.Round(cost*1e10) / 1e10 }

func costText(cost float64) string { return strconv.FormatFloat(roundCost(cost), 'f', -1, 64) }
