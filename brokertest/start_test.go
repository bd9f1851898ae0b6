package brokertest_test

import (
	"fmt"
	"testing"

	"github.com/odradek-mq/odradek/brokertest"
)

func BenchmarkStart(b *testing.B) {
	for _, nodes := range []int{1, 3} {
		b.Run(fmt.Sprintf("nodes=%d", nodes), func(b *testing.B) {
			for range b.N {
				failure := runTest(func(t *fakeT) {
					b.StartTimer()
					brokertest.Start(t, brokertest.WithNodes(nodes), brokertest.WithTopic("t", 3))
					b.StopTimer()
				})
				if failure != "" {
					b.Fatal(failure)
				}
			}
		})
	}
}
