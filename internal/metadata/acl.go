package metadata

// ACLRecord has no fields yet.
type ACLRecord struct{}

type aclTable struct{}

func (ACLRecord) kind() kind { return aclKind }

func (ACLRecord) encode(*encoder) {}

func (d *decoder) aclRecord() Record { return ACLRecord{} }

func (ACLRecord) apply(*edit) error { return nil }

func (t *aclTable) records(func(Record)) {}
