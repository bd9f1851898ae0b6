package kafka

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
)

var (
	jdkHomes     = []string{"/usr/lib/jvm/*", "/Library/Java/JavaVirtualMachines/*/Contents/Home"}
	majorVersion = regexp.MustCompile(`(?m)^JAVA_VERSION="(\d+)`)
)

// Java returns the java command to use: $JAVA if set, else that of the newest
// installed JDK, on which Kafka is fastest, else the one on PATH.
func Java() string {
	if java := os.Getenv("JAVA"); java != "" {
		return java
	}
	installed := installedJava()
	if len(installed) == 0 {
		return "java"
	}
	return installed[slices.Max(slices.Collect(maps.Keys(installed)))]
}

// JavaOf returns the java command of one major version, for a program that supports
// no other: $JAVA17, say, if set, else that of an installed JDK.
func JavaOf(major int) (string, error) {
	variable := fmt.Sprint("JAVA", major)
	if java := os.Getenv(variable); java != "" {
		return java, nil
	}
	if java, ok := installedJava()[major]; ok {
		return java, nil
	}
	return "", fmt.Errorf("found no JDK %d in %v; install one, or set %s to its java command", major, jdkHomes, variable)
}

// installedJava returns a java command for each major version that is installed.
func installedJava() map[int]string {
	installed := map[int]string{}
	for _, pattern := range jdkHomes {
		homes, _ := filepath.Glob(pattern) // fails only on a malformed pattern
		for _, home := range homes {
			release, _ := os.ReadFile(filepath.Join(home, "release")) // a directory without one is no JDK
			match := majorVersion.FindSubmatch(release)
			if match == nil {
				continue
			}
			if major, err := strconv.Atoi(string(match[1])); err == nil {
				installed[major] = filepath.Join(home, "bin", "java")
			}
		}
	}
	return installed
}
