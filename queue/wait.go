package queue

import "time"

// pause reports whether d passed before either channel was closed.
func pause(d time.Duration, a, b <-chan struct{}) bool {
	select {
	case <-time.After(d):
		return true
	case <-a:
	case <-b:
	}
	return false
}

// signal wakes whoever waits on c, a channel with room for one, and never blocks.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
