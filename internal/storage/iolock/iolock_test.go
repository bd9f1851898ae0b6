package iolock

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestHoldersTakeTurnsWhileTheSimulatedClockRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m Mutex
		var holders sync.WaitGroup
		began := time.Now()
		for range 10 {
			holders.Go(func() {
				m.Lock()
				defer m.Unlock()
				time.Sleep(time.Second)
			})
		}
		holders.Wait()
		if took := time.Since(began); took != 10*time.Second {
			t.Errorf("ten holders of a second each took %v", took)
		}
	})
}
