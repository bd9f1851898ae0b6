package volume

import "io"

// call runs one operation under the watchdog, and has judge make its error.
func call[T any](v *Volume, judge func(error) error, op func() (T, error)) (T, error) {
	// Timing comes first, so that Busy misses nothing which got past the check.
	timed := v.watchdog.begin()
	if err := v.Err(); err != nil {
		timed.end()
		var none T
		return none, err
	}
	return detach(v, func() (T, error) {
		defer timed.end()
		value, err := op()
		return value, judge(err)
	})
}

// do is call for an operation with no result.
func (v *Volume) do(judge func(error) error, op func() error) error {
	_, err := call(v, judge, func() (struct{}, error) { return struct{}{}, op() })
	return err
}

// detach runs op. On a detached volume it may return first, with the volume offline,
// so op must share nothing with its caller. What op then opens is closed.
func detach[T any](v *Volume, op func() (T, error)) (T, error) {
	if !v.opts.Detached {
		return op()
	}
	type result struct {
		value T
		err   error
	}
	done := make(chan result)
	go func() {
		value, err := op()
		select {
		case done <- result{value, err}:
		case <-v.offline:
			if opened, ok := any(value).(io.Closer); ok {
				_ = opened.Close() // nothing was written through it
			}
		}
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-v.offline:
		var none T
		return none, v.Err()
	}
}

// release closes a file or a lock, on an offline volume too, so that the disk can be
// unmounted. A detached volume that is offline does not wait for that.
func (v *Volume) release(c io.Closer) error {
	timed := v.watchdog.begin()
	_, err := detach(v, func() (struct{}, error) {
		defer timed.end()
		return struct{}{}, c.Close()
	})
	if v.Err() != nil {
		return nil
	}
	return err
}
