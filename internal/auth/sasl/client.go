package sasl

import (
	"fmt"

	clientsasl "github.com/twmb/franz-go/pkg/sasl"
	clientplain "github.com/twmb/franz-go/pkg/sasl/plain"
	clientscram "github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/odradek-mq/odradek/internal/config"
)

// NewClient returns the mechanism by which this node logs in to others.
func NewClient(login *config.Login, opts Options) (clientsasl.Mechanism, error) {
	switch login.Mechanism {
	case config.Plain:
		return clientplain.Auth{User: login.Username, Pass: login.Password}.AsMechanism(), nil
	case config.ScramSHA256:
		return clientscram.Auth{User: login.Username, Pass: login.Password}.AsSha256Mechanism(), nil
	case config.ScramSHA512:
		return clientscram.Auth{User: login.Username, Pass: login.Password}.AsSha512Mechanism(), nil
	case config.OAuthBearer:
		return newTokenClient(login.Token, opts), nil
	}
	return nil, fmt.Errorf("there is no mechanism %q", login.Mechanism)
}
