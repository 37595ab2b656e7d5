package main

import (
	"errors"
	"fmt"
	"time"
	_ "time/tzdata" // containers and Windows often have no zones of their own
)

// A period chooses calls by their start. A zero since or until leaves that end open.
type period struct {
	since, until time.Time
	zone         *time.Location
}

func parsePeriod(since, until, zone string) (p period, err error) {
	if p.zone, err = time.LoadLocation(zone); err != nil {
		return p, fmt.Errorf("--time-zone: %q is not known: write a name such as UTC or America/Los_Angeles", zone)
	}
	if p.since, err = parseTime(since, p.zone); err != nil {
		return p, about("--since", err)
	}
	if p.until, err = parseTime(until, p.zone); err != nil {
		return p, about("--until", err)
	}
	if !p.until.IsZero() && !p.since.Before(p.until) {
		return p, errors.New("--since must be before --until, which is not included")
	}
	return p, nil
}

func parseTime(text string, zone *time.Location) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	for _, layout := range []string{time.DateOnly, time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateTime} {
		if t, err := time.ParseInLocation(layout, text, zone); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is no time: write 2026-03-01, 2026-03-01T09:30:00 or 2026-03-01T09:30:00+01:00", text)
}

func (p period) includes(t time.Time) bool {
	return !t.Before(p.since) && (p.until.IsZero() || t.Before(p.until))
}

// dayOf is empty for a span that has no start time.
func (p period) dayOf(t time.Time) string {
	if t.UnixNano() == 0 {
		return ""
	}
	return t.In(p.zone).Format(time.DateOnly)
}
