package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/odradek-mq/odradek/internal/tools/admin"
)

// parseSettings takes the arguments of --set. It does not leave them to pflag, which quotes a bad one.
func parseSettings(args []string) (map[string]string, error) {
	settings := map[string]string{}
	for i, arg := range args {
		key, value, ok := strings.Cut(arg, "=")
		if key = strings.TrimSpace(key); !ok || key == "" {
			return nil, mistakef("--set needs KEY=VALUE, as in --set retention.ms=3600000; "+
				"the one at position %d of %d has another form, and is not shown in case it is a password", i+1, len(args))
		}
		settings[key] = value
	}
	return settings, nil
}

// editFlags are --set and --unset.
type editFlags struct{ set, unset []string }

func (e *editFlags) add(flags *pflag.FlagSet) {
	flags.StringArrayVar(&e.set, "set", nil, "give a setting a value, as `KEY=VALUE` (repeatable)")
	flags.Var(commas(&e.unset, anyText), "unset", "take the setting `KEY` back to its default (repeatable)")
}

func (e *editFlags) edits() (admin.Edits, error) {
	settings, err := parseSettings(e.set)
	edits := admin.Edits{}
	for key, value := range settings {
		edits[key] = &value
	}
	for _, key := range e.unset {
		if edits[key] != nil {
			return nil, mistakef("%s is both set and unset", key)
		}
		edits[key] = nil
	}
	return edits, err
}

// risksOf returns what has to be confirmed of some edits, to a topic or to the brokers' defaults for topics.
func risksOf(edits admin.Edits) (risks []string) {
	var deleting []string
	for _, key := range slices.Sorted(maps.Keys(edits)) {
		switch strings.TrimPrefix(key, "log.") {
		case "cleanup.policy", "retention.bytes", "retention.hours", "retention.minutes", "retention.ms":
			deleting = append(deleting, key)
		}
	}
	if len(deleting) > 0 {
		risks = append(risks, fmt.Sprintf("change %s, which may delete records", strings.Join(deleting, " and ")))
	}
	if unclean := edits["unclean.leader.election.enable"]; unclean != nil && strings.EqualFold(*unclean, "true") {
		risks = append(risks, "allow unclean elections, which may lose committed records")
	}
	return risks
}

// alterSettings prints only names, since a value may be a secret.
func alterSettings(s *session, of admin.Resource, edits admin.Edits) error {
	if err := s.AlterSettings(s.ctx, of, edits); err != nil {
		return err
	}
	return s.show(slices.Sorted(maps.Keys(edits)), func() { s.say("Altered %s.", count(len(edits), "setting")) })
}
