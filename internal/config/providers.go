package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const (
	providersKey     = "config.providers"
	providersPackage = "org.apache.kafka.common.config.provider."
)

// variables matches all that looks as if it were to be expanded.
var variables = regexp.MustCompile(`\$\{[^}]*\}`)

// A provider returns the value of ${NAME:path:key}, or of ${NAME:key} with no path.
type provider func(path, key string) (string, error)

// resolveVariables fills in values from config.providers. Kafka leaves a variable as it
// is if it has no value, and its text may then become a password that anyone can guess.
// Here it stops the start. What is filled in is not searched again.
func (ld *loader) resolveVariables() {
	providers := ld.providers()
	for _, name := range slices.Sorted(maps.Keys(ld.static)) {
		ld.static[name] = variables.ReplaceAllStringFunc(ld.static[name], func(variable string) string {
			value, err := resolve(providers, variable, isSecret(name))
			if err != nil {
				ld.fail(name, "%v", err)
			}
			return value
		})
	}
}

func isSecret(name string) bool {
	k := cmp.Or(brokerKey(name), listenerKey(name))
	return k != nil && k.typ == secretT
}

// resolve returns the variable itself if it has no value.
func resolve(providers map[string]provider, variable string, secret bool) (string, error) {
	parts := strings.SplitN(variable[len("${"):len(variable)-len("}")], ":", 3)
	get := providers[parts[0]]
	switch {
	case get != nil && len(parts) > 1:
	case secret: // The message does not quote it, since it may be a part of a password after all.
		return variable, errors.New("has a ${...} that names none of config.providers: add that provider; a secret that really has such text must itself come from a provider")
	default:
		return variable, nil
	}
	if len(parts) == 2 {
		parts = slices.Insert(parts, 1, "")
	}
	value, err := get(parts[1], parts[2])
	if err != nil {
		return variable, fmt.Errorf("%s has no value: %w", quote(variable), err)
	}
	return value, nil
}

// providers returns those that are declared, by name.
func (ld *loader) providers() map[string]provider {
	providers, used := map[string]provider{}, map[string]bool{}
	for _, name := range splitList(strings.TrimSpace(ld.static[providersKey])) {
		setting := func(suffix string) string {
			key := providersKey + "." + name + "." + suffix
			used[key] = true
			return strings.TrimSpace(ld.static[key])
		}
		switch class := setting("class"); strings.TrimPrefix(class, providersPackage) {
		case "FileConfigProvider":
			providers[name] = within(setting("param.allowed.paths"), fromPropertiesFile)
		case "DirectoryConfigProvider":
			providers[name] = within(setting("param.allowed.paths"), fromDirectory)
		case "EnvVarConfigProvider":
			providers[name] = fromEnvironment(setting("param.allowlist.pattern"))
		case "":
			ld.fail(providersKey, "%s has no class: set %s.%s.class", quote(name), providersKey, name)
		default:
			ld.fail(providersKey+"."+name+".class", "cannot be honoured: %s; want FileConfigProvider, DirectoryConfigProvider or EnvVarConfigProvider, from %s",
				refusePlugin.reason(), strings.TrimSuffix(providersPackage, "."))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(ld.static)) {
		if strings.HasPrefix(key, providersKey+".") && !used[key] {
			ld.warn(key, "setting has no effect: none of %s has such a parameter", providersKey)
		}
	}
	return providers
}

// within holds a provider to a list of paths, unless that is empty.
func within(allowed string, get provider) provider {
	return func(path, key string) (string, error) {
		holds := func(root string) bool {
			rest, err := filepath.Rel(root, path)
			return err == nil && filepath.IsLocal(rest)
		}
		switch {
		case path == "":
			return "", errors.New("want ${NAME:PATH:KEY}")
		case allowed != "" && !slices.ContainsFunc(splitList(allowed), holds):
			return "", errors.New("the path is outside the provider's allowed.paths")
		}
		return get(path, key)
	}
}

func fromPropertiesFile(path, key string) (string, error) {
	text, err := readFile(path)
	if err != nil {
		return "", err
	}
	for _, e := range slices.Backward(entries(string(text))) {
		parsed, err := e.parse()
		if err != nil { // its text quotes the line
			return "", fmt.Errorf(`%s:%d: want key=value, with \\ for a backslash`, path, e.line)
		}
		if value, ok := parsed.Get(key); ok {
			return value, nil
		}
	}
	return "", errors.New("the file has no such key")
}

// fromDirectory drops what an editor puts around a secret.
func fromDirectory(path, key string) (string, error) {
	if key != filepath.Base(key) {
		return "", errors.New("the key must be the name of a file in that directory")
	}
	text, err := readFile(filepath.Join(path, key))
	return strings.TrimRight(strings.TrimPrefix(string(text), "\ufeff"), "\r\n"), err
}

func fromEnvironment(pattern string) provider {
	allowed, patternErr := regexp.Compile("^(?:" + pattern + ")$")
	return func(path, key string) (string, error) {
		value, ok := os.LookupEnv(key)
		switch {
		case patternErr != nil:
			return "", fmt.Errorf("the provider's allowlist.pattern: %w", patternErr)
		case path != "":
			return "", errors.New("want ${NAME:VARIABLE}")
		case pattern != "" && !allowed.MatchString(key):
			return "", errors.New("the variable does not match the provider's allowlist.pattern")
		case !ok:
			return "", errors.New("the variable is not set")
		}
		return value, nil
	}
}
