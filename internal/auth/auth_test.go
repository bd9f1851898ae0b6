package auth_test

import (
	"testing"

	"github.com/odradek-mq/odradek/internal/auth"
)

func TestWithNoAuthorizerTheBitFieldsAreKafkas(t *testing.T) {
	for kind, want := range map[auth.Kind]int32{auth.Topic: 3576, auth.Group: 3400, auth.Cluster: 8096, auth.TransactionalID: 33040} {
		if got := auth.Authorizer(nil).Operations(auth.Caller{}, kind.Named("x")); got != want {
			t.Errorf("kind %d: got %d, want %d", kind, got, want)
		}
	}
}

func TestTheBitFieldHoldsOnlyWhatIsAllowed(t *testing.T) {
	readOnly := auth.Authorizer(func(_ auth.Caller, op auth.Operation, _ auth.Resource) bool { return op == auth.Read })
	if got := readOnly.Operations(auth.Caller{}, auth.Topic.Named("x")); got != 1<<auth.Read {
		t.Errorf("got %b", got)
	}
}
