// Package host asks the operating system what a process costs, and what machine
// it runs on. It compiles on any Unix and measures only on Linux.
//
// It holds no state, apart from a Ticker, which one goroutine uses.
package host

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// CPUTime returns the time that all threads of a process have run, in user and
// kernel mode. It reads the process's CPU clock, since /proc counts only in
// hundredths of a second.
func CPUTime(pid int) (time.Duration, error) {
	const schedulerClock = 2
	var t unix.Timespec
	// This is how clock_getcpuclockid(3) names the clock.
	if err := unix.ClockGettime(int32(^pid<<3|schedulerClock), &t); err != nil {
		return 0, fmt.Errorf("read the CPU clock of process %d: %w", pid, err)
	}
	return time.Duration(t.Nano()), nil
}

// CompilerTime returns the time that the just-in-time compiler threads of a JVM have run.
func CompilerTime(pid int) (time.Duration, error) {
	tasks := fmt.Sprintf("/proc/%d/task", pid)
	threads, err := os.ReadDir(tasks)
	if err != nil {
		return 0, err
	}
	var total time.Duration
	for _, thread := range threads {
		// A thread that ends before it is read is passed over.
		name, _ := os.ReadFile(filepath.Join(tasks, thread.Name(), "comm"))
		if !bytes.Contains(name, []byte(" CompilerThre")) { // the kernel cuts names short
			continue
		}
		stats, _ := os.ReadFile(filepath.Join(tasks, thread.Name(), "schedstat"))
		var ran time.Duration
		if _, err := fmt.Sscan(string(stats), &ran); err == nil {
			total += ran
		}
	}
	return total, nil
}

// ResidentMiB returns the resident memory of a process.
func ResidentMiB(pid int) (float64, error) {
	return procMiB(fmt.Sprintf("/proc/%d/status", pid), "VmRSS")
}

// SyncDisks returns once nothing is left for the kernel to write back.
func SyncDisks() error {
	return exec.Command("sync").Run()
}

// Describe returns one line about the processor, memory and kernel, and the
// file system that holds dir.
func Describe(dir string) (string, error) {
	memory, err := procMiB("/proc/meminfo", "MemTotal")
	if err != nil {
		return "", err
	}
	model, err := procField("/proc/cpuinfo", "model name")
	if err != nil {
		model = runtime.GOARCH // Arm kernels name no model
	}
	kernel, err := os.ReadFile("/proc/sys/kernel/osrelease")
	if err != nil {
		return "", err
	}
	df, err := exec.Command("df", "--output=fstype", dir).Output()
	if err != nil {
		return "", fmt.Errorf("find the file system of %s: %w", dir, err)
	}
	_, fileSystem, _ := strings.Cut(strings.TrimSpace(string(df)), "\n")
	return fmt.Sprintf("%d cores of %s, %.0f GiB, Linux %s, %s",
		runtime.NumCPU(), model, memory/1024, strings.TrimSpace(string(kernel)), fileSystem), nil
}

func procMiB(path, name string) (float64, error) {
	field, err := procField(path, name)
	if err != nil {
		return 0, err
	}
	kib, err := strconv.ParseFloat(strings.TrimSuffix(field, " kB"), 64)
	return kib / 1024, err
}

// procField returns the value of the first "name: value" line of a file.
func procField(path, name string) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(text)) {
		if key, value, ok := strings.Cut(line, ":"); ok && strings.TrimSpace(key) == name {
			return strings.TrimSpace(value), nil
		}
	}
	return "", fmt.Errorf("%s has no %q line", path, name)
}
