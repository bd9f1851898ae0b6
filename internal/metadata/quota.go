package metadata

// QuotaRecord has no fields yet.
type QuotaRecord struct{}

type quotaTable struct{}

func (QuotaRecord) kind() kind { return quotaKind }

func (QuotaRecord) encode(*encoder) {}

func (d *decoder) quotaRecord() Record { return QuotaRecord{} }

func (QuotaRecord) apply(*edit) error { return nil }

func (t *quotaTable) records(func(Record)) {}
