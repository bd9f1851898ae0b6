package console

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestASessionEndsWhenIdleOrOldOrNoLongerValid(t *testing.T) {
	for name, c := range map[string]struct {
		used, valid bool
		lasts       time.Duration
	}{
		"idle": {false, true, maxIdle}, "old": {true, true, maxAge}, "no longer valid": {true, false, checkInterval},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				all, began, released := newSessions(), time.Now(), make(chan struct{})
				defer all.close()
				if _, err := all.add("key", &session{valid: func(context.Context) bool { return c.valid }, release: func() { close(released) }}); err != nil {
					t.Fatal(err)
				}
				for c.used && all.find("key") != nil {
					time.Sleep(checkInterval)
					synctest.Wait()
				}
				if <-released; time.Since(began) != c.lasts || all.find("key") != nil {
					t.Errorf("it was released after %v, want %v and no trace of it", time.Since(began), c.lasts)
				}
			})
		})
	}
}

func TestSessionsAreLimitedAndAllEndWithTheConsole(t *testing.T) {
	var released atomic.Int32
	all := newSessions()
	add := func(key any) error {
		_, err := all.add(fmt.Sprint(key), &session{release: func() { released.Add(1) }})
		return err
	}
	for i := range maxSessions + 1 {
		if err := add(i); (err != nil) != (i == maxSessions) {
			t.Fatalf("session %d: %v", i+1, err)
		}
	}
	if all.close(); released.Load() != maxSessions || add("late") == nil {
		t.Errorf("%d were released, or one was added afterwards", released.Load())
	}
}
