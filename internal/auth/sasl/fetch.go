package sasl

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/odradek-mq/odradek/internal/config"
)

// The bounds on one request to an issuer.
const (
	fetchTimeout = 10 * time.Second
	maxDocument  = 1 << 20
	maxRedirects = 5
)

func isFile(u *url.URL) bool { return u.Scheme == "file" }

// where names a URL without the parts that may have a secret.
func where(u *url.URL) string {
	if isFile(u) {
		return u.Path
	}
	return u.Scheme + "://" + u.Host + u.EscapedPath()
}

// A post is a form, and who sends it.
type post struct {
	form         url.Values
	user, secret string
}

// fetch returns what a URL has, without a byte order mark or blanks around it.
// A file takes no post, and with none a server is sent a GET.
func fetch(ctx context.Context, u *url.URL, p *post, timeout time.Duration) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	body, err := open(ctx, u, p)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	document, err := io.ReadAll(io.LimitReader(body, maxDocument+1))
	if len(document) > maxDocument {
		return nil, fmt.Errorf("it has over %d bytes", maxDocument)
	}
	return bytes.TrimSpace(bytes.TrimPrefix(document, []byte("\ufeff"))), err
}

func open(ctx context.Context, u *url.URL, p *post) (io.ReadCloser, error) {
	if isFile(u) {
		return os.Open(u.Path)
	}
	method, form := http.MethodGet, ""
	if p != nil {
		method, form = http.MethodPost, p.form.Encode()
	}
	req, err := http.NewRequestWithContext(ctx, method, u.String(), strings.NewReader(form))
	if err != nil {
		return nil, withoutURL(err)
	}
	req.Header.Set("Accept", "application/json, */*")
	if p != nil {
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		req.SetBasicAuth(p.user, p.secret)
	}
	// Requests are too rare for a connection to be worth keeping.
	client := http.Client{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}, CheckRedirect: checkRedirect}
	resp, err := client.Do(req)
	if err != nil {
		return nil, withoutURL(err)
	}
	if resp.StatusCode != http.StatusOK {
		_ = resp.Body.Close()
		return nil, fmt.Errorf("the server answers %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	}
	return resp.Body, nil
}

func checkRedirect(next *http.Request, earlier []*http.Request) error {
	switch {
	case len(earlier) > maxRedirects:
		return fmt.Errorf("the server redirects over %d times", maxRedirects)
	case earlier[len(earlier)-1].URL.Scheme == "https" && next.URL.Scheme != "https":
		return errors.New("the server redirects from https to http")
	}
	return nil
}

func withoutURL(err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}

// longer returns the pause that follows last, which is 0 before the first. It is never 0.
func longer(last time.Duration, b config.Backoff) time.Duration {
	return max(min(max(2*last, b.First), b.Max), time.Millisecond)
}
