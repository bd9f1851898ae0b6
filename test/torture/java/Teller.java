import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;

/**
 * Turns each input into a debit and a credit in two partitions, and commits the input's offset with
 * them. An input is only a number. After an error it aborts, and if that fails too it starts afresh
 * from its committed offset, as Kafka tells applications to.
 */
final class Teller {
  /** Its transactional id and its group. */
  private static final String NAME = "java-teller";

  private static final TopicPartition INPUT = new TopicPartition(Load.PLAIN, 0);
  private static final TopicPartition SPARE = new TopicPartition(Load.PLAIN, 1);

  private final Load load;
  private final Journal journal;
  private final Random random;

  /** Is only asked for offsets. */
  private final KafkaConsumer<String, String> group;

  /** Is null before a start. */
  private KafkaProducer<String, String> producer;

  private long next;
  private long lookups;

  Teller(Load load) {
    this.load = load;
    journal = load.journal;
    random = new Random(load.options.seed());
    group = load.newConsumer(Map.of("group.id", NAME));
  }

  void work() {
    while (load.pause(1 + random.nextInt(3))) {
      try {
        if (producer == null) {
          start();
        }
        transact();
      } catch (KafkaException e) {
        journal.write("setback", e);
        close();
      }
    }
    // A start settles a transaction that was left in doubt.
    close();
    start();
    journal.write("consumed", next);
    close();
  }

  private void start() {
    producer =
        load.newProducer(
            Map.of(
                "transactional.id", NAME,
                "transaction.timeout.ms", load.options.transactionMillis()));
    producer.initTransactions();
    next = committedOffset();
  }

  private void close() {
    if (producer != null) {
      producer.close(Duration.ZERO);
      producer = null;
    }
  }

  /** A coordinator that was replaced may answer with old offsets, but then lacks the newest. */
  private long committedOffset() {
    while (true) {
      group.commitSync(Map.of(SPARE, new OffsetAndMetadata(++lookups)));
      var offsets = group.committed(Set.of(INPUT, SPARE));
      if (offsets.get(SPARE) != null && offsets.get(SPARE).offset() == lookups) {
        return offsets.get(INPUT) == null ? 0 : offsets.get(INPUT).offset();
      }
    }
  }

  private void transact() {
    // One that is to abort repeats an old input, so that any effect of it shows.
    boolean commit = random.nextInt(4) > 0;
    long input = commit ? next : next / 2;
    journal.write("begin", input);
    producer.beginTransaction();
    try {
      var sent = transfer(input);
      // The other aborts race with their own records.
      if (commit || random.nextBoolean()) {
        producer.flush();
        producer.sendOffsetsToTransaction(
            Map.of(INPUT, new OffsetAndMetadata(input + 1)), group.groupMetadata());
      }
      if (commit) {
        journal.write("outcome", "in doubt");
        producer.commitTransaction();
        journal.write("outcome", "committed");
        sent.forEach((record, answer) -> journal.acknowledged(record, await(answer)));
        next++;
        return;
      }
    } catch (KafkaException e) {
      journal.write("setback", e);
    }
    producer.abortTransaction();
    journal.write("outcome", "aborted");
  }

  private Map<ProducerRecord<String, String>, Future<RecordMetadata>> transfer(long input) {
    var sent = new LinkedHashMap<ProducerRecord<String, String>, Future<RecordMetadata>>();
    long account = input;
    for (long amount : new long[] {-(input + 1), input + 1}) {
      int partition = (int) (account++ % load.options.partitions());
      var record = journal.sending(Load.TRANSFERS, partition, amount);
      sent.put(record, producer.send(record));
    }
    return sent;
  }

  private static RecordMetadata await(Future<RecordMetadata> answer) {
    try {
      return answer.get();
    } catch (InterruptedException | ExecutionException e) {
      throw new IllegalStateException("a record of a committed transaction has failed", e);
    }
  }
}
