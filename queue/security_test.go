package queue_test

import (
	"context"
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/brokertest"
	"github.com/odradek-mq/odradek/queue"
)

func TestTheEnvironmentIsEnoughToReachASecuredCluster(t *testing.T) {
	cluster := brokertest.Start(t, brokertest.WithTLS(), brokertest.WithUser("app", "secret"), brokertest.WithACLs("app"),
		brokertest.WithTopic("orders", 1, brokertest.TopicRecords(brokertest.Record{Value: "thread"})))
	for name, value := range map[string]string{
		"KAFKA_BROKERS": cluster.Addrs()[0], "KAFKA_TLS_CA_CERT_PATH": cluster.CAFile(),
		"KAFKA_SASL_MECHANISM": "SCRAM-SHA-512", "KAFKA_USERNAME": "app", "KAFKA_PASSWORD": "secret",
	} {
		t.Setenv(name, value)
	}
	ctx, done := context.WithCancel(t.Context())
	defer done()
	config := queue.ConsumerConfig{Group: "billing", Topics: []string{"orders"}, Handler: func(context.Context, queue.Record) error {
		done()
		return nil
	}}
	consumer, err := queue.NewConsumer(config)
	if err == nil {
		err = consumer.Run(ctx)
	}
	if committed := cluster.Committed("billing", "orders", 0); err != nil || committed != 1 {
		t.Fatalf("committed %d, %v", committed, err)
	}

	t.Setenv("KAFKA_PASSWORD", "wrong")
	producer, err := queue.NewProducer(queue.ProducerConfig{})
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(producer.Healthy(t.Context()), producer.Close(t.Context())); !errors.Is(err, kerr.SaslAuthenticationFailed) {
		t.Errorf("with a wrong password: %v", err)
	}
}
