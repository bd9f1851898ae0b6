package web

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"runtime/pprof"
	"runtime/trace"
	"strconv"
	"time"

	"github.com/odradek-mq/odradek/internal/chans"
)

const (
	maxProfileSeconds = 600
	// One contended lock in this many is sampled, and waits in proportion to this length.
	mutexFraction = 100
	blockRate     = 100 * time.Microsecond
)

// profiles does without net/http/pprof. To import that would put them on the default mux of
// every program that embeds a broker, and it shows the command line, which may have a password.
func profiles(enabled bool) http.Handler {
	if !enabled {
		return absent("profiles are off; start the node with http.pprof=true")
	}
	runtime.SetMutexProfileFraction(mutexFraction)
	runtime.SetBlockProfileRate(int(blockRate))
	mux := http.NewServeMux()
	mux.Handle("GET /debug/pprof/profile", recording(pprof.StartCPUProfile, pprof.StopCPUProfile, "30"))
	mux.Handle("GET /debug/pprof/trace", recording(trace.Start, trace.Stop, "1"))
	mux.HandleFunc("GET /debug/pprof/{name}", func(w http.ResponseWriter, r *http.Request) {
		profile := pprof.Lookup(r.PathValue("name"))
		if profile == nil {
			http.NotFound(w, r)
			return
		}
		if collect, _ := strconv.Atoi(r.FormValue("gc")); collect > 0 {
			runtime.GC() // as net/http/pprof does, since a heap's profile is that of the last collection
		}
		debug, _ := strconv.Atoi(r.FormValue("debug"))
		_ = profile.WriteTo(w, debug) // the client has gone
	})
	mux.HandleFunc("GET /debug/pprof/{$}", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "profile?seconds=30\ntrace?seconds=1")
		for _, profile := range pprof.Profiles() {
			fmt.Fprintln(w, profile.Name())
		}
	})
	return mux
}

func recording(start func(io.Writer) error, stop func(), defaultSeconds string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		seconds, err := strconv.Atoi(cmp.Or(r.FormValue("seconds"), defaultSeconds))
		if err != nil || seconds < 1 || seconds > maxProfileSeconds {
			http.Error(w, fmt.Sprintf("want seconds from 1 to %d", maxProfileSeconds), http.StatusBadRequest)
			return
		}
		if err := start(w); err != nil {
			http.Error(w, err.Error(), http.StatusConflict)
			return
		}
		defer stop()
		chans.Sleep(r.Context(), time.Duration(seconds)*time.Second)
	}
}
