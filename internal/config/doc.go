// Package config owns the broker's settings: Kafka's property names, where
// they come from, what values they take and which of them this broker honours.
//
// One table of keys drives parsing, validation, DescribeConfigs and the
// reference page. The rest of the broker reads four typed views of it:
//
//   - [Broker], from [Load], is fixed for the life of the process.
//   - [Live] lays the overrides stored in cluster metadata over a Broker.
//   - [Topic] lays one topic's overrides over a Live.
//   - [Group] does so with one group's.
//
// The package touches nothing outside itself but the settings file, and the files and
// variables that settings take their values from. Every value
// that it returns is immutable, and so safe for concurrent use.
package config
