//go:build interop

package interop

import (
	"bufio"
	"bytes"
	"fmt"
	"math"
	"os/exec"
	"slices"
	"sync"
	"syscall"
)

// A position is the place of a record in a group's topic.
type position struct {
	partition int32
	offset    int64
}

func (p position) value() string { return fmt.Sprintf("record-%d-of-%d", p.offset, p.partition) }

// A member is a running program, and what it has reported.
type member struct {
	cmd    *exec.Cmd
	done   chan struct{} // closed once the process has been reaped
	status error         // read only after done is closed
	stderr bytes.Buffer  // likewise

	mu    sync.Mutex
	read  map[position]bool
	wrong string // the last line that is no record of the topic
}

func startMember(cmd *exec.Cmd) (*member, error) {
	m := &member{cmd: cmd, done: make(chan struct{}), read: map[position]bool{}}
	cmd.Stderr = &m.stderr
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(m.done)
		// A kill may cut the last line short, which then does not count.
		for lines := bufio.NewReader(stdout); ; {
			line, err := lines.ReadString('\n')
			if err != nil {
				break
			}
			m.note(line)
		}
		m.status = cmd.Wait()
	}()
	return m, nil
}

func (m *member) note(line string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var at position
	var value string
	if _, err := fmt.Sscan(line, &at.partition, &at.offset, &value); err == nil && value == at.value() {
		m.read[at] = true
	} else {
		m.wrong = line
	}
}

func (m *member) wrongLine() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.wrong
}

func (m *member) lowestOffset() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	lowest := int64(math.MaxInt64)
	for at := range m.read {
		lowest = min(lowest, at.offset)
	}
	return lowest
}

func readersOf(at position, members []*member) []*member {
	return slices.DeleteFunc(slices.Clone(members), func(m *member) bool {
		m.mu.Lock()
		defer m.mu.Unlock()
		return !m.read[at]
	})
}

func (m *member) terminate() {
	_ = m.cmd.Process.Signal(syscall.SIGTERM) // fails only if the process has exited
}

func (m *member) kill() {
	_ = m.cmd.Process.Kill() // fails only if the process has exited
	<-m.done
}

func (m *member) exited() bool {
	select {
	case <-m.done:
		return true
	default:
		return false
	}
}
