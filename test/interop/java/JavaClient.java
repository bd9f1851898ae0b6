import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.StringDeserializer;

/**
 * Drives Kafka's own producer and consumer, with next to no settings. programs_test.go describes
 * the commands and lines.
 */
public final class JavaClient {
  private static final Duration POLL = Duration.ofMillis(100);
  private static final int SESSION_TIMEOUT_MS = 10_000;

  private JavaClient() {}

  /** Runs the command that the arguments name. */
  public static void main(String[] args)
      throws IOException, InterruptedException, ExecutionException {
    List<String> rest = Stream.of(args).skip(2).toList();
    switch (args[0]) {
      case "produce" -> produce(args[1], rest.get(0), rest.subList(1, rest.size()));
      case "consume" -> consume(args[1], rest.get(0), rest.subList(1, rest.size()));
      case "member" -> member(args[1], rest.get(0), rest.get(1), rest.get(2));
      case "copy" -> copy(args[1], rest.get(0), rest.get(1), Integer.parseInt(rest.get(2)));
      case "visit" -> Visit.answerEachLine();
      case "nearby" -> nearby(args[1], rest.get(0), rest.get(1));
      default -> throw new IllegalArgumentException("unknown command " + args[0]);
    }
  }

  private static void produce(String server, String topic, List<String> codecs)
      throws IOException, InterruptedException, ExecutionException {
    String input = new String(System.in.readAllBytes(), StandardCharsets.US_ASCII);
    for (int partition = 0; partition < codecs.size(); partition++) {
      Map<String, Object> settings =
          Map.of("bootstrap.servers", server, "compression.type", codecs.get(partition));
      var bytes = new ByteArraySerializer();
      try (var producer = new KafkaProducer<>(settings, bytes, bytes)) {
        List<Future<RecordMetadata>> sent = new ArrayList<>();
        for (String line : input.lines().toList()) {
          sent.add(producer.send(parse(topic, partition, line)));
        }
        for (int i = 0; i < sent.size(); i++) {
          long offset = sent.get(i).get().offset();
          if (offset != i) {
            throw new IllegalStateException("record " + i + " was acknowledged at " + offset);
          }
        }
      }
    }
  }

  private static void consume(String server, String isolation, List<String> names) {
    // A partition's first fetch waits behind the last, empty one of the partition before it.
    Map<String, Object> settings =
        Map.of("bootstrap.servers", server, "isolation.level", isolation, "fetch.max.wait.ms", 10);
    var bytes = new ByteArrayDeserializer();
    try (var consumer = new KafkaConsumer<>(settings, bytes, bytes)) {
      for (String name : names) {
        print(consumer, name);
      }
    }
  }

  /** Prints a partition as consume does, but from a rack, and then the replica that served it. */
  private static void nearby(String server, String name, String rack) {
    Map<String, Object> settings = Map.of("bootstrap.servers", server, "client.rack", rack);
    var bytes = new ByteArrayDeserializer();
    try (var consumer = new KafkaConsumer<>(settings, bytes, bytes)) {
      print(consumer, name);
      for (var metric : consumer.metrics().values()) {
        if ("preferred-read-replica".equals(metric.metricName().name())) {
          System.out.println("replica " + metric.metricValue());
        }
      }
    }
  }

  private static void print(KafkaConsumer<byte[], byte[]> consumer, String name) {
    int dash = name.lastIndexOf('-');
    var partition =
        new TopicPartition(name.substring(0, dash), Integer.parseInt(name.substring(dash + 1)));
    consumer.assign(List.of(partition));
    consumer.seekToBeginning(List.of(partition));
    long end = consumer.endOffsets(List.of(partition)).get(partition);
    while (consumer.position(partition) < end) {
      for (var record : consumer.poll(POLL)) {
        System.out.println(name + " " + record.offset() + " " + format(record));
      }
    }
  }

  private static void member(String server, String topic, String group, String protocol) {
    Map<String, Object> settings = new HashMap<>();
    settings.put("bootstrap.servers", server);
    settings.put("group.id", group);
    settings.put("group.protocol", protocol);
    settings.put("auto.offset.reset", "earliest");
    if ("classic".equals(protocol)) {
      settings.put("session.timeout.ms", SESSION_TIMEOUT_MS);
    }

    // SIGTERM starts the hook, which keeps the JVM alive until the consumer has closed.
    var leave = new CompletableFuture<Void>();
    var status = new CompletableFuture<Integer>();
    Runnable hook =
        () -> {
          leave.complete(null);
          Runtime.getRuntime().halt(status.join());
        };
    Runtime.getRuntime().addShutdownHook(new Thread(hook));

    var text = new StringDeserializer();
    try (var consumer = new KafkaConsumer<>(settings, text, text)) {
      consumer.subscribe(List.of(topic));
      while (!leave.isDone()) {
        for (var record : consumer.poll(POLL)) {
          System.out.println(record.partition() + " " + record.offset() + " " + record.value());
        }
      }
    } catch (RuntimeException e) {
      e.printStackTrace();
      status.complete(1);
    }
    status.complete(0);
  }

  private static void copy(String server, String input, String output, int partitions)
      throws IOException, InterruptedException, ExecutionException {
    try (var copier = new Copier(server, input, output, partitions)) {
      copier.run();
    }
  }

  private static ProducerRecord<byte[], byte[]> parse(String topic, int partition, String line) {
    String[] fields = line.split(" ");
    var record =
        new ProducerRecord<>(
            topic, partition, Long.valueOf(fields[0]), decode(fields[1]), decode(fields[2]));
    for (int i = 3; i < fields.length; i += 2) {
      String key = new String(decode(fields[i]), StandardCharsets.UTF_8);
      record.headers().add(key, decode(fields[i + 1]));
    }
    return record;
  }

  private static String format(ConsumerRecord<byte[], byte[]> record) {
    var fields = new StringJoiner(" ");
    fields.add(Long.toString(record.timestamp()));
    fields.add(encode(record.key())).add(encode(record.value()));
    for (Header header : record.headers()) {
      fields.add(encode(header.key().getBytes(StandardCharsets.UTF_8))).add(encode(header.value()));
    }
    return fields.toString();
  }

  private static byte[] decode(String field) {
    return "-".equals(field) ? null : HexFormat.of().parseHex(field.substring(1));
  }

  private static String encode(byte[] bytes) {
    return bytes == null ? "-" : "x" + HexFormat.of().formatHex(bytes);
  }
}
