"""Drives kafka-python, with next to no settings."""

from collections.abc import Iterator
from contextlib import closing

from kafka import KafkaConsumer, KafkaProducer, TopicPartition

import lines

POLL_MS = 100


def produce(server: str, topic: str, partition: int, codec: str, records: list[lines.Record]) -> list[int]:
    compression = None if codec == "none" else codec
    with closing(KafkaProducer(bootstrap_servers=server, compression_type=compression)) as producer:
        sent = [producer.send(topic, r.value, r.key, r.headers, partition, r.timestamp) for r in records]
        return [future.get().offset for future in sent]


def consume(server: str, topic: str, partition: int, isolation: str) -> Iterator[tuple[int, lines.Record]]:
    wanted = TopicPartition(topic, partition)
    consumer = KafkaConsumer(bootstrap_servers=server, auto_offset_reset="earliest", isolation_level=isolation)
    with closing(consumer):
        consumer.assign([wanted])
        end = consumer.end_offsets([wanted])[wanted]
        for r in consumer:
            yield r.offset, lines.Record(r.timestamp, r.key, r.value, r.headers)
            if r.offset == end - 1:
                return


def member(server: str, m: lines.Membership) -> None:
    consumer = KafkaConsumer(
        m.topic,
        bootstrap_servers=server,
        group_id=m.group,
        auto_offset_reset="earliest",
        session_timeout_ms=lines.SESSION_TIMEOUT_MS,
    )
    with closing(consumer):
        # A leader that learns the topic only after joining joins again. If a poll times out
        # during that second join, kafka-python never finishes it and sends no more heartbeats.
        consumer.partitions_for_topic(m.topic)
        while not m.leave.is_set():
            for records in consumer.poll(POLL_MS).values():
                for r in records:
                    lines.report(r.partition, r.offset, r.value)


if __name__ == "__main__":
    lines.run(produce, consume, member)
