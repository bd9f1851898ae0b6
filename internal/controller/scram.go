package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/reject"
)

// Every node holds all credentials in memory.
const (
	maxScramUsers = 100_000
	maxScramName  = 512
	maxScramSalt  = 512
)

// ScramChange sets or deletes one credential.
type ScramChange struct {
	metadata.ScramRecord
	Delete bool
}

// AlterScram returns an error or nil for each distinct user, in the order in which they are
// first named. As in Kafka, one request may name a user once, whatever the mechanisms.
// The secret is stored if the cluster has none yet.
func AlterScram(image *metadata.Image, changes []ScramChange, secret string) (records []metadata.Record, errs []error) {
	var distinct []ScramChange
	places := make(map[string]int)
	for _, change := range changes {
		switch i, seen := places[change.User]; {
		case !seen:
			places[change.User] = len(distinct)
			distinct, errs = append(distinct, change), append(errs, change.check(image))
		case errs[i] == nil:
			errs[i] = reject.With(kerr.DuplicateResource, "a request may change one credential of a user: send the others in requests of their own")
		}
	}
	users := image.NumScramUsers()
	for i, change := range distinct {
		if _, exists := image.ScramUser(change.User); errs[i] == nil && !exists {
			if users++; users > maxScramUsers {
				errs[i] = reject.With(kerr.PolicyViolation, "a cluster may have %d users of SCRAM: delete some", maxScramUsers)
			}
		}
		if errs[i] == nil {
			records = append(records, change.ScramRecord)
		}
	}
	if len(records) > 0 && image.ScramSecret() == "" {
		records = append(records, metadata.ScramSecretRecord{Secret: secret})
	}
	return records, errs
}

func (c ScramChange) check(image *metadata.Image) error {
	switch iterations := c.Credential.Iterations; {
	case c.User == "":
		return reject.With(kerr.UnacceptableCredential, "the user has no name")
	case !c.Mechanism.Known():
		return reject.With(kerr.UnsupportedSaslMechanism, "%v is unknown: want %v (1) or %v (2)", c.Mechanism, auth.ScramSHA256, auth.ScramSHA512)
	case c.Delete:
		if _, ok := image.ScramCredential(c.User, c.Mechanism); !ok {
			return reject.With(kerr.ResourceNotFound, "%.100q has no credential for %v", c.User, c.Mechanism)
		}
	case iterations < auth.MinScramIterations || iterations > auth.MaxScramIterations:
		return reject.With(kerr.UnacceptableCredential, "%d iterations are not allowed: want %d to %d",
			iterations, auth.MinScramIterations, auth.MaxScramIterations)
	case len(c.User) > maxScramName || len(c.Credential.Salt) > maxScramSalt:
		return reject.With(kerr.UnacceptableCredential, "a name may have %d bytes, and a salt %d", maxScramName, maxScramSalt)
	}
	return nil
}
