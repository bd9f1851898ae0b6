package config

import "strings"

// suggestBrokerKey returns a hint, to end a sentence with, about the broker
// setting that an unknown name may have meant. It is "" if none is near.
func suggestBrokerKey(name string) string {
	if names := parents(name); names != nil {
		return "; it is a topic setting, whose default is " + names[0]
	}
	return suggest(name, brokerKeys[:]...)
}

// suggestTopicKey is suggestBrokerKey for a topic.
func suggestTopicKey(name string) string {
	if topic := heir(name); topic != "" {
		return "; it is a broker setting, which topics call " + topic
	}
	return suggest(name, topicKeys)
}

// suggestGroupKey is suggestBrokerKey for a group.
func suggestGroupKey(name string) string {
	if k := groupKey(strings.TrimPrefix(name, "group.")); k != nil {
		return "; it is a broker setting, which groups call " + k.name
	}
	return suggest(name, groupKeys)
}

func suggest(name string, tables ...[]key) string {
	name = strings.ReplaceAll(strings.ToLower(name), "_", ".")
	nearest, within := "", len(name)/3+1 // any farther and the hint would mislead
	for _, table := range tables {
		for i := range table {
			known := table[i].name
			// The lengths bound the distance from below, which also keeps a
			// client's huge name away from the quadratic step.
			if max(len(name)-len(known), len(known)-len(name)) >= within {
				continue
			}
			if d := editDistance(name, known); d < within {
				nearest, within = known, d
			}
		}
	}
	if nearest == "" {
		return ""
	}
	return "; did you mean " + nearest + "?"
}

// editDistance returns the Levenshtein distance between a and b, in bytes.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			replace := diagonal
			if a[i] != b[j] {
				replace++
			}
			diagonal = row[j+1]
			row[j+1] = min(replace, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
