package kafka

import (
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

var (
	//go:embed pom.xml
	pom string
	//go:embed log4j2.properties
	logSettings string
)

// Classpath returns the class path of Kafka's broker, clients and tools,
// fetching the jars if the user's cache lacks them.
func Classpath() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	// The name follows the inputs, so a changed pom is never served stale jars.
	sum := sha256.Sum256([]byte(pom + logSettings))
	home := filepath.Join(cache, "odradek", fmt.Sprintf("kafka-%s-%x", Version, sum[:4]))
	if _, err := os.Stat(home); err != nil {
		if err := install(home); err != nil {
			return "", fmt.Errorf("install Apache Kafka %s in %s: %w", Version, home, err)
		}
	}
	// Log4j finds its settings in home.
	return home + string(os.PathListSeparator) + filepath.Join(home, "libs", "*"), nil
}

// install makes home appear whole or not at all.
func install(home string) error {
	if err := os.MkdirAll(filepath.Dir(home), 0o755); err != nil {
		return err
	}
	partial, err := os.MkdirTemp(filepath.Dir(home), "partial-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(partial) }() // what is left over only takes space
	for name, text := range map[string]string{"pom.xml": pom, "log4j2.properties": logSettings} {
		if err := os.WriteFile(filepath.Join(partial, name), []byte(text), 0o644); err != nil {
			return err
		}
	}
	maven := exec.Command("mvn", "--quiet", "--batch-mode", "-Dkafka.version="+Version,
		"dependency:copy-dependencies", "-DoutputDirectory=libs")
	maven.Dir = partial
	if out, err := maven.CombinedOutput(); err != nil {
		return fmt.Errorf("run Maven, which must be on PATH: %w\n%s", err, out)
	}
	if err := os.Rename(partial, home); err != nil {
		if _, lost := os.Stat(home); lost != nil { // otherwise another process finished first
			return err
		}
	}
	return nil
}
