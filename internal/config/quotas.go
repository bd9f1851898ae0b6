package config

// Quotas holds the fixed settings of quotas.
type Quotas struct{}

func (ld *loader) loadQuotas() {}
