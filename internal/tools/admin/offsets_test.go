package admin

import (
	"testing"
	"time"
)

func TestAPositionIsReadAsPeopleWriteIt(t *testing.T) {
	now := time.Date(2026, 1, 31, 18, 30, 0, 0, time.FixedZone("", 3600))
	ago := func(d time.Duration) Position { return Position{atTime, now.Add(-d).UnixMilli()} }
	for text, want := range map[string]Position{
		"start": {}, "Earliest": {}, "end": {beforeEnd, 0}, "0": {atOffset, 0}, "2026": {atOffset, 2026}, "-3": {beforeEnd, 3}, "@5": {atTime, 5},
		"90m": ago(90 * time.Minute), "-1h": ago(time.Hour), "2d": ago(48 * time.Hour), "1960-01-01": {atTime, 0},
		"2026-01-31": ago(1110 * time.Minute), "2026-01-31 18:00": ago(30 * time.Minute), "2026-01-31T17:29:59.5Z": ago(time.Second / 2),
	} {
		if got, err := ParsePosition(text, now); got != want || err != nil {
			t.Errorf("%q: got %v and %v, want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "+3", "1,000", "1.5", "01/02/2026", "18:00", "d", "@-1", "99999999999999999999"} {
		if got, err := ParsePosition(text, now); err == nil {
			t.Errorf("%q is taken for %v", text, got)
		}
	}
}
