package main

import (
	"context"
	"fmt"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/sasl"
	"github.com/segmentio/kafka-go/sasl/plain"
	"github.com/segmentio/kafka-go/sasl/scram"
)

// kafkaGoVisit secures the writer and the reader apart, since each has its own code to log in.
func kafkaGoVisit(l login) ([]string, error) {
	ctx := context.Background()
	mechanism, err := kafkaGoMechanism(l)
	if err != nil {
		return nil, err
	}
	transport := &kafka.Transport{TLS: l.tls, SASL: mechanism}
	defer transport.CloseIdleConnections()
	writer := &kafka.Writer{Addr: kafka.TCP(l.server), Topic: l.topic, Transport: transport, RequiredAcks: kafka.RequireAll, BatchSize: 1}
	defer writer.Close()
	if err := l.write(func(value []byte) error { return writer.WriteMessages(ctx, kafka.Message{Value: value}) }); err != nil {
		return nil, err
	}

	reader := kafka.NewReader(kafka.ReaderConfig{
		Brokers: []string{l.server}, Topic: l.topic, GroupID: l.topic, MaxWait: fetchWait,
		Dialer: &kafka.Dialer{TLS: l.tls, SASLMechanism: mechanism},
	})
	defer reader.Close()
	var values []string
	for range l.records {
		m, err := reader.ReadMessage(ctx)
		if err != nil {
			return nil, err
		}
		values = append(values, string(m.Value))
	}
	return values, nil
}

func kafkaGoMechanism(l login) (sasl.Mechanism, error) {
	switch l.mechanism {
	case "":
		return nil, nil
	case "PLAIN":
		return plain.Mechanism{Username: l.user, Password: l.password}, nil
	case "SCRAM-SHA-256":
		return scram.Mechanism(scram.SHA256, l.user, l.password)
	case "SCRAM-SHA-512":
		return scram.Mechanism(scram.SHA512, l.user, l.password)
	}
	return nil, fmt.Errorf("kafka-go has no %s", l.mechanism)
}
