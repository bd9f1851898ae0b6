package host

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// periodicTimer returns a file whose reads wait for, and count, expiries.
func periodicTimer(interval time.Duration) (*os.File, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("timerfd_create", err)
	}
	timer := os.NewFile(uintptr(fd), "timer")
	period := unix.NsecToTimespec(interval.Nanoseconds())
	if err := unix.TimerfdSettime(fd, 0, &unix.ItimerSpec{Value: period, Interval: period}, nil); err != nil {
		return nil, errors.Join(os.NewSyscallError("timerfd_settime", err), timer.Close())
	}
	return timer, nil
}
