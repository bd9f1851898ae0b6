import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.ProducerFencedException;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** The copy command of {@link JavaClient}. */
final class Copier implements AutoCloseable {
  private static final Duration POLL = Duration.ofMillis(100);

  private final KafkaConsumer<String, String> consumer;
  private final KafkaProducer<String, String> producer;
  private final String output;
  private final int partitions;

  /** What has been polled and is not yet in a committed transaction. */
  private final Queue<ConsumerRecord<String, String>> pending = new ArrayDeque<>();

  Copier(String server, String input, String output, int partitions) {
    this.output = output;
    this.partitions = partitions;
    consumer =
        new KafkaConsumer<>(
            Map.<String, Object>of(
                "bootstrap.servers", server,
                "group.id", output,
                "enable.auto.commit", false,
                "auto.offset.reset", "earliest"),
            new StringDeserializer(),
            new StringDeserializer());
    consumer.subscribe(List.of(input));
    producer =
        new KafkaProducer<>(
            Map.<String, Object>of("bootstrap.servers", server, "transactional.id", output),
            new StringSerializer(),
            new StringSerializer());
  }

  /** Takes the steps on standard input. */
  void run() throws IOException, InterruptedException, ExecutionException {
    producer.initTransactions();
    var steps = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.US_ASCII));
    try {
      for (String step = steps.readLine(); step != null; step = steps.readLine()) {
        take(step);
        System.out.println("ok");
      }
    } catch (ProducerFencedException e) {
      System.out.println("fenced");
    }
  }

  private void take(String step) throws InterruptedException, ExecutionException {
    switch (step) {
      case "begin" -> producer.beginTransaction();
      case "copy" -> copy();
      case "commit" -> {
        producer.commitTransaction();
        pending.remove();
      }
      case "abort" -> producer.abortTransaction();
      default -> throw new IllegalArgumentException("unknown step " + step);
    }
  }

  private void copy() throws InterruptedException, ExecutionException {
    while (pending.isEmpty()) {
      consumer.poll(POLL).forEach(pending::add);
    }
    var record = pending.element();
    for (int partition = 0; partition < partitions; partition++) {
      producer.send(new ProducerRecord<>(output, partition, null, record.value())).get();
    }
    var source = new TopicPartition(record.topic(), record.partition());
    producer.sendOffsetsToTransaction(
        Map.of(source, new OffsetAndMetadata(record.offset() + 1)), consumer.groupMetadata());
  }

  @Override
  public void close() {
    consumer.close();
    producer.close();
  }
}
