//go:build interop

package interop

import (
	"fmt"
	"strings"
	"testing"

	"github.com/odradek-mq/odradek/test/kafka"
)

const javaClient = "java/JavaClient.java"

func javaProduce(t *testing.T, topic string) []partition {
	args := []string{"produce", broker.Addr, topic}
	for _, c := range codecs {
		args = append(args, c.name)
	}
	var input strings.Builder
	for _, r := range samples() {
		fmt.Fprintln(&input, r)
	}
	cmd := kafka.Tool(bounded(t), javaClient, args...)
	cmd.Stdin = strings.NewReader(input.String())
	output(t, cmd)
	return withSamples(topic)
}

func javaRead(t *testing.T, want []partition) {
	args := []string{"consume", broker.Addr}
	for _, p := range want {
		args = append(args, p.String())
	}
	requireSame(t, output(t, kafka.Tool(bounded(t), javaClient, args...)), lines(want))
}
