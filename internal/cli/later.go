package cli

import (
	"fmt"
	"time"
)

// parseLater reads a time to come: a duration from now, a time of day at its
// next occurrence, or a date and a time. Without an offset it is in now's zone.
func parseLater(given string, now time.Time) (time.Time, error) {
	at, ok := parseMoment(given, now)
	switch {
	case !ok:
		return at, fmt.Errorf("%q is not a time such as 90m, 03:00, 2030-01-31T03:00 or 2030-01-31T03:00:00+01:00", given)
	case !at.After(now):
		return at, fmt.Errorf("%s has passed", localTime(at))
	default:
		return at, nil
	}
}

func parseMoment(given string, now time.Time) (at time.Time, ok bool) {
	if delay, err := time.ParseDuration(given); err == nil {
		return now.Add(delay), true
	}
	if clock, err := time.Parse("15:04", given); err == nil {
		day := now.Day()
		if clock.Hour()*60+clock.Minute() <= now.Hour()*60+now.Minute() {
			day++
		}
		return time.Date(now.Year(), now.Month(), day, clock.Hour(), clock.Minute(), 0, 0, now.Location()), true
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04", "2006-01-02 15:04", time.DateTime} {
		if at, err := time.ParseInLocation(layout, given, now.Location()); err == nil {
			return at, true
		}
	}
	return at, false
}

func localTime(at time.Time) string { return at.Local().Format("Mon 2 Jan 15:04 MST") }

// withUntil adds to a sentence the time that it waits for, if there is one.
func withUntil(sentence string, until *time.Time) string {
	if until == nil {
		return sentence
	}
	return sentence + " (until " + localTime(*until) + ")"
}
