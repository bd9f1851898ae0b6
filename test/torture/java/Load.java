import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Keeps two topics busy with an idempotent producer, a {@link Teller} and a consumer at
 * read_committed. The producers finish at the end of standard input, and the consumer never does.
 *
 * <p>The arguments are the journal's path, and then the fields of {@link Options} in order.
 */
final class Load {
  static final String PLAIN = "java-plain";
  static final String TRANSFERS = "java-transfers";

  /** Bounds a partition's unanswered records, so that one with no leader holds up no other. */
  private static final int MAX_IN_FLIGHT = 256;

  /** How long a client waits on a node that has gone silent. */
  private static final int REQUEST_MILLIS = 2000;

  /** Outlasts any fault, so that no client gives up on a cluster that will be back. */
  private static final int PATIENCE_MILLIS = 600_000;

  /** The rack is the consumer's, and may be empty. */
  record Options(
      String servers,
      int partitions,
      int intervalMillis,
      int transactionMillis,
      String rack,
      long seed) {}

  final Journal journal;
  final Options options;
  private volatile boolean finishing;

  private Load(Journal journal, Options options) {
    this.journal = journal;
    this.options = options;
  }

  public static void main(String[] args) throws IOException, InterruptedException {
    var options =
        new Options(
            args[1],
            Integer.parseInt(args[2]),
            Integer.parseInt(args[3]),
            Integer.parseInt(args[4]),
            args[5],
            Long.parseLong(args[6]));
    var load = new Load(new Journal(Path.of(args[0])), options);
    load.start("consumer", load::consume);
    var senders =
        List.of(
            load.start("producer", load::produce), load.start("teller", new Teller(load)::work));
    System.in.readAllBytes();
    load.finishing = true;
    for (Thread sender : senders) {
      sender.join();
    }
    load.journal.write("finished");
  }

  private Thread start(String name, Runnable job) {
    var thread = new Thread(job, name);
    thread.setUncaughtExceptionHandler(
        (t, e) -> {
          e.printStackTrace();
          journal.write("error", "the " + name + " gave up:", e);
        });
    thread.start();
    return thread;
  }

  /** Waits for some intervals, and says whether to go on sending. */
  boolean pause(int intervals) {
    try {
      TimeUnit.MILLISECONDS.sleep((long) intervals * options.intervalMillis());
    } catch (InterruptedException e) {
      throw new IllegalStateException(e);
    }
    return !finishing;
  }

  private void produce() {
    List<Semaphore> rooms =
        Stream.generate(() -> new Semaphore(MAX_IN_FLIGHT)).limit(options.partitions()).toList();
    try (var producer = newProducer(Map.of())) {
      while (pause(1)) {
        for (int partition = 0; partition < rooms.size(); partition++) {
          Semaphore inFlight = rooms.get(partition);
          if (!inFlight.tryAcquire()) {
            continue;
          }
          var record = journal.sending(PLAIN, partition, 1);
          producer.send(
              record,
              (answer, e) -> {
                inFlight.release();
                if (e == null) {
                  journal.acknowledged(record, answer);
                } else {
                  journal.write("error", "produce " + record + ":", e);
                }
              });
        }
      }
    }
  }

  private void consume() {
    var partitions = new ArrayList<TopicPartition>();
    for (int partition = 0; partition < options.partitions(); partition++) {
      partitions.add(new TopicPartition(PLAIN, partition));
      partitions.add(new TopicPartition(TRANSFERS, partition));
    }
    try (var consumer = newConsumer(Map.of("client.rack", options.rack()))) {
      consumer.assign(partitions);
      partitions.forEach(partition -> consumer.seek(partition, 0));
      while (true) {
        consumer.poll(Duration.ofSeconds(1)).forEach(journal::read);
      }
    }
  }

  KafkaProducer<String, String> newProducer(Map<String, Object> own) {
    var settings = settings(own);
    settings.put("acks", "all");
    settings.put("enable.idempotence", true);
    settings.put("delivery.timeout.ms", PATIENCE_MILLIS);
    settings.put("max.block.ms", PATIENCE_MILLIS);
    return new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
  }

  KafkaConsumer<String, String> newConsumer(Map<String, Object> own) {
    var settings = settings(own);
    settings.put("isolation.level", "read_committed");
    settings.put("enable.auto.commit", false);
    // Or else the client would move on from a log that was cut under it, and hide the loss.
    settings.put("auto.offset.reset", "none");
    settings.put("default.api.timeout.ms", PATIENCE_MILLIS);
    return new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
  }

  /** The waits are short, so that the time to recover is the cluster's and not the clients'. */
  private Map<String, Object> settings(Map<String, Object> own) {
    var settings = new HashMap<>(own);
    settings.put("bootstrap.servers", options.servers());
    settings.put("request.timeout.ms", REQUEST_MILLIS);
    settings.put("socket.connection.setup.timeout.ms", REQUEST_MILLIS);
    settings.put("socket.connection.setup.timeout.max.ms", REQUEST_MILLIS);
    settings.put("metadata.max.age.ms", REQUEST_MILLIS);
    return settings;
  }
}
