// Command odradek is a broker for Apache Kafka's clients.
package main

import (
	"os"

	"github.com/odradek-mq/odradek/internal/tools/cli"
)

func main() { os.Exit(cli.Main()) }
