package config

// Authorization holds the settings of ACLs.
type Authorization struct{}

func (ld *loader) loadAuthorization() {}
