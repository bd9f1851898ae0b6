// Package iolock has the lock to hold across I/O.
//
// A goroutine that waits for a sync.Mutex stops the clock of testing/synctest,
// so a simulated slow disk would hang the simulation. Waiting on a sync.Cond
// does not. Unlike a channel, this lock also lets a running goroutine take it
// ahead of a parked one, which keeps a busy partition from forming a convoy.
package iolock

import "sync"

// Mutex is a mutual exclusion lock. The zero value is unlocked.
type Mutex struct {
	mu   sync.Mutex
	free *sync.Cond // made by the first goroutine that has to wait
	held bool
}

// Lock waits until the lock is free, and takes it.
func (m *Mutex) Lock() {
	m.mu.Lock()
	for m.held {
		if m.free == nil {
			m.free = sync.NewCond(&m.mu)
		}
		m.free.Wait()
	}
	m.held = true
	m.mu.Unlock()
}

// Unlock frees the lock.
func (m *Mutex) Unlock() {
	m.mu.Lock()
	m.held = false
	free := m.free
	m.mu.Unlock()
	if free != nil {
		free.Signal()
	}
}
