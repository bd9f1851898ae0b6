package cli

import (
	"errors"
	"log/slog"
	"math"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

func TestTheHeapIsFittedToTheContainer(t *testing.T) {
	const tebibyte = 1 << 40 // which no other test comes near
	failing := func(err error) memlimit.Provider { return func() (uint64, error) { return 0, err } }
	for name, c := range map[string]struct {
		container memlimit.Provider
		variable  string
		want      int64
		logged    string
	}{
		"a limit":           {memlimit.Limit(5 * tebibyte), "", 4 * tebibyte, "mib=4194304"},
		"GOMEMLIMIT is set": {memlimit.Limit(5 * tebibyte), "off", math.MaxInt64, ""},
		"no limit":          {failing(memlimit.ErrNoLimit), "", math.MaxInt64, ""},
		"not Linux":         {failing(memlimit.ErrCgroupsNotSupported), "", math.MaxInt64, ""},
		"unreadable":        {failing(errors.New("denied")), "", math.MaxInt64, "denied"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("GOMEMLIMIT", c.variable)
			defer debug.SetMemoryLimit(debug.SetMemoryLimit(math.MaxInt64))
			var log strings.Builder
			fitMemory(slog.New(slog.NewTextHandler(&log, nil)), c.container)
			if got := debug.SetMemoryLimit(-1); got != c.want {
				t.Errorf("the limit is %d, want %d", got, c.want)
			}
			if got := log.String(); !strings.Contains(got, c.logged) || c.logged == "" && got != "" {
				t.Errorf("logged %q, want %q", got, c.logged)
			}
		})
	}
}
