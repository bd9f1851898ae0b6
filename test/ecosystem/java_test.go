//go:build ecosystem

package ecosystem

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// A project is the Maven project in one of this package's directories, built.
type project struct {
	java, classpath, scratch string
}

// build fetches what a project lacks and compiles it.
func build(t *testing.T, name, java string) project {
	t.Helper()
	out := filepath.Join("..", "..", "bin", "java", name) // as in test/pom.xml
	maven := exec.CommandContext(t.Context(), "mvn", "--quiet", "--batch-mode", "--file", filepath.Join(name, "pom.xml"), "compile")
	if text, err := maven.CombinedOutput(); err != nil {
		t.Fatalf("build %s with Maven, which must be on PATH: %v\n%s", name, err, text)
	}
	jars, err := os.ReadFile(filepath.Join(out, "classpath"))
	if err != nil {
		t.Fatal(err)
	}
	classpath := filepath.Join(out, "classes") + string(os.PathListSeparator) + string(jars)
	return project{java: java, classpath: classpath, scratch: t.TempDir()}
}

// command returns the command that runs a class.
func (p project) command(class string, args ...string) *exec.Cmd {
	flags := []string{
		// These suit a JVM that never lives long enough to warm up.
		"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
		"-Xmx512M", "--enable-native-access=ALL-UNNAMED", "-Dlog4j2.configurationFile=log4j2.properties",
		// A JVM that is killed leaves behind the libraries that it has unpacked.
		"-Djava.io.tmpdir=" + p.scratch,
		"-cp", p.classpath, class,
	}
	return exec.Command(p.java, append(flags, args...)...)
}
