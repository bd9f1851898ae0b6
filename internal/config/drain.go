package config

import "maps"

// drainKey is stored for one broker, where the controller reads it. It has no static form,
// since a controller does not know the files of others.
const drainKey = "leadership.drained"

// Drained reports whether one broker's dynamic settings keep leadership off it.
func Drained(overrides map[string]string) bool {
	if _, given := overrides[drainKey]; !given {
		return false
	}
	value, _ := brokerKey(drainKey).given(overrides)
	return value == "true"
}

// BackInService returns a broker's dynamic settings without its drain and its cordon.
func BackInService(overrides map[string]string) map[string]string {
	overrides = maps.Clone(overrides)
	delete(overrides, drainKey)
	delete(overrides, cordonKey)
	return overrides
}

func (ld *loader) checkNoDrain() {
	if ld.value(drainKey) == "true" {
		ld.fail(drainKey, `can only be altered while the node runs: remove it here, and run "odradek cluster drain"`)
	}
}
