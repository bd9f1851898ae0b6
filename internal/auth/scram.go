package auth

// ScramMechanism is a hash for SCRAM. The values are the protocol's.
type ScramMechanism int8

// ScramCredential is what is kept of a password.
type ScramCredential struct{}
