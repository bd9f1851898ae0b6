//go:build interop

package interop

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/odradek-mq/odradek/internal/auth/sasl/issuer"
)

// tokens is the issuer that the brokers trust.
type tokens struct {
	*issuer.Issuer
	// endpoint is for a client that insists on fetching its token. It grants the client's secret as one.
	endpoint string
}

func startTokens(t *testing.T) *tokens {
	t.Helper()
	i, err := issuer.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(i.Close)
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, secret, _ := r.BasicAuth()
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":%q}`, secret)
	}))
	t.Cleanup(echo.Close)
	return &tokens{i, echo.URL}
}

// forge returns a user's token with the signature of another's.
func (k *tokens) forge(user string) string {
	own, other := k.Token(user), k.Token("other")
	return own[:strings.LastIndexByte(own, '.')] + other[strings.LastIndexByte(other, '.'):]
}
