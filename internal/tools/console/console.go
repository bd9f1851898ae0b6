// Package console is the web console: its pages, and the JSON that they ask for.
//
// It is an ordinary client of the cluster, with the credentials of whoever has logged in, so the
// brokers judge all that it does. It stores nothing, and dials only through its Entrance.
// The JSON is for these pages alone, which ship with it.
package console

import (
	"context"
	"embed"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
)

//go:embed assets
var assets embed.FS

// policy allows the pages nothing from elsewhere, and no way to turn a string into markup or code.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// The console shares its process with a broker, so the work that it has under way is bounded.
const (
	maxCalls  = 16
	maxLists  = 4
	maxTails  = 8
	maxLogins = 4
)

// Entrance is the listener at which the console's users come in.
type Entrance struct {
	Server string // host:port
	// Mechanisms are the listener's for SASL. With none, nobody logs in.
	Mechanisms []string
	// Dial also does any TLS.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// Options say where the console's cluster is.
type Options struct {
	// Entrance fails for as long as the node does not serve.
	Entrance func() (Entrance, error)
	// HostBound reports whether the rights of a user, or with "" of any, depend on where it connects
	// from. Brokers would take such a user to be at the console's address.
	HostBound func(user string) bool
	Logger    *slog.Logger
}

// Console has to be closed. Its caller checks Host and Origin.
type Console struct {
	opts                        Options
	mux                         *http.ServeMux
	sessions                    *sessions
	calls, lists, tails, logins slots
}

// New starts nothing before the first request.
func New(opts Options) *Console {
	c := &Console{
		opts: opts, mux: http.NewServeMux(), sessions: newSessions(),
		calls: make(slots, maxCalls), lists: make(slots, maxLists), tails: make(slots, maxTails), logins: make(slots, maxLogins),
	}
	pages, _ := fs.Sub(assets, "assets") // a valid name cannot fail
	c.mux.Handle("GET /", http.FileServerFS(pages))
	c.mux.Handle("GET /api/session", answering(c.describeSession))
	c.mux.Handle("POST /api/login", http.MaxBytesHandler(answering(c.logIn), maxLoginBytes))
	c.mux.Handle("POST /api/logout", answering(c.logOut))
	c.mux.HandleFunc("GET /api/records", c.streamRecords)
	for pattern, do := range map[string]action{
		"GET /api/cluster": cluster, "GET /api/traffic": traffic, "GET /api/disks": disks, "GET /api/node": nodeSettings,
		"GET /api/topics": topics, "GET /api/topic": topic, "POST /api/topics": createTopic,
		"GET /api/record": wholeRecord, "POST /api/produce": produce, "POST /api/resend": resend,
		"GET /api/groups": groups, "GET /api/group": group, "POST /api/plan-seek": planSeek, "POST /api/seek": seek,
		"GET /api/moves": moves, "GET /api/transactions": transactions, "GET /api/acls": acls,
	} {
		c.mux.Handle(pattern, c.asUser(do))
	}
	return c
}

func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Security-Policy", policy)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	c.mux.ServeHTTP(w, r)
}

// Close logs everybody out.
func (c *Console) Close() { c.sessions.close() }
