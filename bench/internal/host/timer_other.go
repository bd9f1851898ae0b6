//go:build !linux

package host

import (
	"errors"
	"os"
	"time"
)

func periodicTimer(time.Duration) (*os.File, error) {
	return nil, errors.New("a precise timer needs Linux")
}
