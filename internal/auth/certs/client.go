package certs

import (
	"crypto/tls"
	"time"

	"github.com/odradek-mq/odradek/internal/config"
)

// ClientConfig reads the stores of a tool, once. The caller sets the ServerName.
func ClientConfig(settings *config.TLS) (*tls.Config, error) {
	m, err := newMaterial(settings, read(settings))
	if err != nil {
		return nil, err
	}
	return m.dialConfig("", time.Now), nil
}
