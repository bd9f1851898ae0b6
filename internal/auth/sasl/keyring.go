package sasl

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/odradek-mq/odradek/internal/chans"
	"github.com/odradek-mq/odradek/internal/config"
)

const (
	// readSpacing is the least time between two readings of the keys, whatever tokens come.
	readSpacing = time.Second
	// maxKeyWait is how long a login waits for the keys to be read again.
	maxKeyWait = 5 * time.Second
)

// A keyring keeps an issuer's keys current. It reads them at intervals, and sooner when
// a token fits none of them, as the first does after the issuer has changed its key.
type keyring struct {
	settings *config.OAuth
	logger   *slog.Logger

	begun  atomic.Int64 // how many readings have
	latest atomic.Pointer[reading]
	wanted chan struct{} // holds one wish for a reading

	stop    context.CancelFunc
	stopped chan struct{}
}

// A reading is the outcome of one attempt to read the keys.
type reading struct {
	serial     int64
	keys       keySet // those of the reading before, if this one got no JWKS
	err        error
	superseded chan struct{}
}

// openKeyring fails for a bad file. It does not wait for a server, whose outage
// must not keep a node from starting and serving its other clients.
func openKeyring(settings *config.OAuth, logger *slog.Logger) (*keyring, error) {
	ctx, stop := context.WithCancel(context.Background())
	k := &keyring{settings: settings, logger: logger, wanted: make(chan struct{}, 1), stop: stop, stopped: make(chan struct{})}
	k.latest.Store(&reading{err: errors.New("the issuer has not sent its keys yet"), superseded: make(chan struct{})})
	if isFile(settings.Keys) {
		if err := k.read(ctx); err != nil {
			stop()
			return nil, err
		}
	}
	go k.run(ctx)
	return k, nil
}

func (k *keyring) close() {
	k.stop()
	<-k.stopped
}

func (k *keyring) run(ctx context.Context) {
	defer close(k.stopped)
	var err error
	if k.begun.Load() == 0 {
		err = k.read(ctx)
	}
	for pause := time.Duration(0); ctx.Err() == nil; err = k.read(ctx) {
		if err != nil {
			if pause == 0 {
				k.logger.Warn("the keys for OAUTHBEARER cannot be read; trying again until they can", "error", err)
			}
			pause = longer(pause, k.settings.Retry)
			chans.Sleep(ctx, max(pause, readSpacing))
			continue
		}
		if pause > 0 {
			k.logger.Info("the keys for OAUTHBEARER can be read again")
		}
		pause = 0
		chans.Sleep(ctx, readSpacing)
		chans.SleepOr(ctx, k.settings.Refresh-readSpacing, k.wanted)
	}
}

// read makes the next reading, unless the keyring is closed.
func (k *keyring) read(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	last := k.latest.Load()
	next := &reading{serial: k.begun.Add(1), keys: last.keys, superseded: make(chan struct{})}
	document, err := fetch(ctx, k.settings.Keys, nil, fetchTimeout)
	var keys keySet
	if err == nil {
		keys, err = parseKeys(document)
	}
	if err == nil {
		if next.keys = keys; len(keys) == 0 {
			err = fmt.Errorf("it has no key for signatures: want RSA of at least %d bits, ECDSA or Ed25519", minRSABits)
		}
	}
	if err != nil {
		next.err = fmt.Errorf("the JWKS at %s: %w", where(k.settings.Keys), err)
	}
	k.latest.Store(next)
	close(last.superseded)
	return next.err
}

// verify returns a token's payload. It refuses a token whose key it does not know only
// by keys that were read after it came, if those can be had in time.
func (k *keyring) verify(ctx context.Context, token *jose.JSONWebSignature) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, maxKeyWait)
	defer cancel()
	for before := k.begun.Load(); ; {
		r := k.latest.Load()
		if payload, ok := r.keys.verify(token); ok {
			return payload, nil
		}
		if r.serial <= before {
			k.want()
		}
		if r.serial > before || r.keys.has(token) || !k.awaitNext(ctx, r) {
			err := fmt.Errorf("no key of the issuer fits the token's signature, whose kid is %.100q", token.Signatures[0].Header.KeyID)
			if r.err != nil {
				err = fmt.Errorf("%w; %w", err, r.err)
			}
			return nil, err
		}
	}
}

// want asks for another reading.
func (k *keyring) want() {
	chans.Signal(k.wanted)
}

// awaitNext reports whether a reading after r has come in time.
func (k *keyring) awaitNext(ctx context.Context, r *reading) bool {
	select {
	case <-r.superseded:
		return true
	case <-ctx.Done():
	case <-k.stopped:
	}
	return false
}
