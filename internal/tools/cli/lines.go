package cli

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/odradek-mq/odradek/internal/tools/records"
)

// maxLineBytes holds the largest record in base64.
const maxLineBytes = 2 * records.MaxBytes

type lineNumber int

func (n lineNumber) String() string { return "line " + strconv.Itoa(int(n)) }

// nextLine reports false at the end of the lines, or as soon as ctx is done or failed is closed.
func nextLine(ctx context.Context, lines <-chan []byte, failed <-chan struct{}) (line []byte, ok bool) {
	select {
	case line, ok = <-lines:
	case <-ctx.Done():
	case <-failed:
	}
	select {
	case <-failed:
		return nil, false
	default:
		return line, ok && ctx.Err() == nil
	}
}

// readLines has a goroutine read, since a read cannot be interrupted. failure returns why that
// ended, if it has, given the number of the line that did not come.
func readLines(r io.Reader) (_ <-chan []byte, failure func(lineNumber) error) {
	lines, failed := make(chan []byte, 16), make(chan error, 1)
	go func() {
		defer close(lines)
		scanner := bufio.NewScanner(r)
		scanner.Buffer(make([]byte, 64<<10), maxLineBytes)
		for mark := []byte("\ufeff"); scanner.Scan(); mark = nil {
			lines <- append([]byte{}, bytes.TrimPrefix(scanner.Bytes(), mark)...)
		}
		failed <- scanner.Err()
	}()
	return lines, func(n lineNumber) (err error) {
		select {
		case err = <-failed:
		default:
		}
		if errors.Is(err, bufio.ErrTooLong) {
			return fmt.Errorf("%v is longer than %s", n, byteSize(maxLineBytes))
		}
		return err
	}
}
