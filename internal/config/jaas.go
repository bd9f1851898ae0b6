package config

// jaasFile is the file that java.security.auth.login.config names.
type jaasFile struct{}

func (ld *loader) addJAASFile([]string) { ld.jaasFile = jaasFile{} }
