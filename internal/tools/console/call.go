package console

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/odradek-mq/odradek/internal/tools/admin"
)

const (
	// requestTimeout bounds a request to a broker, and callTimeout all that one of a page takes.
	requestTimeout = 10 * time.Second
	callTimeout    = 25 * time.Second
	maxBodyBytes   = 8 << 20
	maxLoginBytes  = 64 << 10
)

// An action is what a page may ask for, done with the user's client.
type action func(context.Context, *admin.Client, *http.Request) (any, error)

func (c *Console) asUser(do action) http.Handler {
	return answering(func(r *http.Request) (any, error) {
		s, err := c.sessionOf(r)
		if err != nil {
			return nil, err
		}
		if err := c.calls.await(r.Context()); err != nil {
			return nil, err
		}
		defer c.calls.release()
		return do(r.Context(), s.client, r)
	})
}

// answering replies with the JSON of a result or an error.
func answering(do func(*http.Request) (any, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), callTimeout)
		defer cancel()
		r = r.WithContext(ctx)
		r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
		if result, err := do(r); err != nil {
			fail(w, err)
		} else {
			w.Header().Set("Content-Type", "application/json")
			_ = send(w, result) // nobody is left to tell
		}
	})
}

// send writes one line, and does not wait long for a reader.
func send(w http.ResponseWriter, line any) error {
	conn := http.NewResponseController(w)
	return errors.Join(conn.SetWriteDeadline(time.Now().Add(callTimeout)), json.NewEncoder(w).Encode(line), conn.Flush())
}

func fail(w http.ResponseWriter, err error) {
	w.Header().Set("Content-Type", "application/json")
	p := problemOf(err)
	w.WriteHeader(p.Status)
	_ = send(w, p) // nobody is left to tell
}

// problem is an error as a page gets it.
type problem struct {
	Status  int    `json:"status"`
	Message string `json:"error"`
}

func (p problem) Error() string { return p.Message }

func problemOf(err error) problem {
	p := problem{http.StatusUnprocessableEntity, err.Error()}
	if own, ok := errors.AsType[problem](err); ok {
		p.Status = own.Status
	} else if long, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return problem{http.StatusRequestEntityTooLarge, "the console takes at most " + humanize.IBytes(uint64(long.Limit))}
	} else if large, ok := errors.AsType[*kgo.ErrDecompressTooLarge](err); ok {
		p.Message = fmt.Sprintf(`the batch at offset %d of partition %d holds more than %s; "odradek consume" reads it`,
			large.Offset, large.Partition, humanize.IBytes(maxBatchBytes))
	}
	switch {
	case admin.IsDenied(err):
		return problem{http.StatusForbidden, denial(err)}
	case errors.Is(err, kerr.UnknownTopicOrPartition), errors.Is(err, kerr.GroupIDNotFound):
		p.Status = http.StatusNotFound
	case errors.Is(err, context.DeadlineExceeded):
		return problem{http.StatusServiceUnavailable, "the cluster did not answer in time"}
	case admin.IsUnreachable(err):
		p.Status = http.StatusServiceUnavailable
	}
	return p
}

func denial(err error) string {
	for code, what := range map[error]string{
		kerr.ClusterAuthorizationFailed: "the cluster", kerr.TopicAuthorizationFailed: "the topic",
		kerr.GroupAuthorizationFailed: "the group", kerr.TransactionalIDAuthorizationFailed: "the transactional id",
	} {
		if errors.Is(err, code) {
			return "this needs a right on " + what + " that you do not have; docs/console.md lists them"
		}
	}
	return "the cluster no longer takes your credentials"
}

func bodyOf[T any](r *http.Request) (body T, _ error) {
	text, err := io.ReadAll(r.Body)
	if err != nil {
		return body, err
	}
	return body, json.Unmarshal(text, &body)
}

// slots bounds how many of something run at once.
type slots chan struct{}

func (s slots) await(ctx context.Context) error {
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
		return problem{http.StatusTooManyRequests, "the console is busy with others; try again, or use that of another node"}
	}
}

func (s slots) release() { <-s }
