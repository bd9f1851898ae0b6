package metadata

import "github.com/odradek-mq/odradek/internal/auth"

// ScramRecord has no fields yet.
type ScramRecord struct{}

type scramTable struct{}

func (ScramRecord) kind() kind { return scramKind }

func (ScramRecord) encode(*encoder) {}

func (d *decoder) scramRecord() Record { return ScramRecord{} }

func (ScramRecord) apply(*edit) error { return nil }

func (t *scramTable) records(func(Record)) {}

// ScramCredential returns a user's credential for one mechanism.
func (im *Image) ScramCredential(string, auth.ScramMechanism) (auth.ScramCredential, bool) {
	return auth.ScramCredential{}, false
}
