package web

import (
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
)

// ownNames returns the host names that lead here.
func (s *Server) ownNames() []string {
	machine, _ := os.Hostname() // without it, that name is not taken
	names := append([]string{"localhost", machine, hostIn(s.settings.HTTP.Listen)}, s.settings.HTTP.Hosts...)
	for _, l := range s.settings.Listeners {
		names = append(names, l.AdvertisedHost)
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

func hostIn(address string) string { return (&url.URL{Host: address}).Hostname() }

// sameSite keeps other sites' pages from using a browser that can reach the node. Such a page
// either has another origin, or has made its own name resolve to the node's address.
func sameSite(names []string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := strings.TrimSuffix(hostIn(r.Host), ".")
		_, notAnAddress := netip.ParseAddr(host)
		switch {
		case notAnAddress != nil && !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, host) }):
			http.Error(w, "this node is not known by that host name; use its address, or add the name to http.hosts", http.StatusForbidden)
		case isForeign(r):
			http.Error(w, "the request comes from a page of another origin; a proxy has to pass the Host header on", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// isForeign lets another site link to the console's page, and nothing else.
func isForeign(r *http.Request) bool {
	if header := r.Header.Get("Origin"); header != "" {
		if origin, err := url.Parse(header); err != nil || !strings.EqualFold(origin.Host, r.Host) {
			return true
		}
	}
	site := r.Header.Get("Sec-Fetch-Site")
	return site != "" && site != "same-origin" && site != "none" && (r.Method != http.MethodGet || r.URL.Path != "/")
}
