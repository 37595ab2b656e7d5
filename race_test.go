//go:build race

package genaiguard_test

const raceEnabled = true
