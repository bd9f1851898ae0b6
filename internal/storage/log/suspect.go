package log

import (
	"context"
	"slices"
	"time"

	"github.com/odradek-mq/odradek/internal/ids"
)

// acquittal is how long a segment that was suspected in vain is not suspected again.
// It bounds what a follower with a bad link or bad memory costs its leader.
const acquittal = 30 * time.Second

// OnDamage has f called whenever the log gets a suspect or a hole, and at once if it
// has either. f must not block.
func (l *Log) OnDamage(f func()) {
	l.onDamage.Store(&f)
	if l.Damaged() {
		f()
	}
}

func (l *Log) announceDamage() {
	if f := l.onDamage.Load(); f != nil {
		(*f)()
	}
}

// Damaged reports whether the log has a pending hole, or a suspect to verify.
func (l *Log) Damaged() bool {
	l.mu.Lock()
	suspects := len(l.suspects)
	l.mu.Unlock()
	return suspects > 0 || len(l.Holes()) > 0
}

// suspect takes note that a reader has met damage in s.
func (l *Log) suspect(s *segment) {
	if s.file.Retired() || l.env().Now().Sub(s.acquitted).Abs() < acquittal {
		return
	}
	l.mu.Lock()
	known := slices.Contains(l.suspects, s.base)
	if !known {
		l.suspects = append(l.suspects, s.base)
	}
	l.mu.Unlock()
	if !known {
		l.announceDamage()
	}
}

// VerifySuspects verifies, at full speed, the segments in which readers have met damage.
func (l *Log) VerifySuspects(ctx context.Context) error {
	l.mu.Lock()
	suspects := slices.Clone(l.suspects)
	l.mu.Unlock()
	for _, base := range suspects {
		if _, err := l.Verify(base, func(int) error { return ctx.Err() }); err != nil {
			return err
		}
		l.mu.Lock()
		l.suspects = slices.DeleteFunc(l.suspects, func(o ids.Offset) bool { return o == base })
		l.mu.Unlock()
	}
	return nil
}
