import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.Metric;
import org.apache.kafka.common.MetricName;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** The visit command of {@link JavaClient}. */
final class Visit {
  private static final Duration PAUSE = Duration.ofMillis(50);
  private static final String SECURITY = "org.apache.kafka.common.security.";

  private final Map<String, String> login = new HashMap<>();

  private Visit(String line) {
    for (String field : line.split("\t")) {
      String[] parts = field.split("=", 2);
      login.put(parts[0], parts[1]);
    }
  }

  static void answerEachLine() throws IOException, InterruptedException {
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      try {
        System.out.println("read " + String.join(" ", new Visit(line).run()));
      } catch (ExecutionException | KafkaException e) {
        System.out.println("failed " + e.toString().replace('\n', ' '));
      }
    }
  }

  /** Reads while it writes, and goes on until both clients have renewed their logins enough. */
  private List<String> run() throws InterruptedException, ExecutionException {
    String topic = login.get("topic");
    int records = Integer.parseInt(login.get("records"));
    int renewals = Integer.parseInt(login.get("renewals"));
    var writer = new StringSerializer();
    var reader = new StringDeserializer();
    List<String> values = new ArrayList<>();
    try (var producer = new KafkaProducer<>(settings(), writer, writer);
        var consumer = new KafkaConsumer<>(memberSettings(topic), reader, reader)) {
      consumer.subscribe(List.of(topic));
      int sent = 0;
      while (sent < records
          || Math.min(renewals(producer.metrics()), renewals(consumer.metrics())) < renewals) {
        producer.send(new ProducerRecord<>(topic, Integer.toString(sent++))).get();
        consumer.poll(Duration.ZERO).forEach(record -> values.add(record.value()));
        Thread.sleep(PAUSE.toMillis());
      }
      while (values.size() < sent) {
        consumer.poll(PAUSE).forEach(record -> values.add(record.value()));
      }
      consumer.commitSync();
    }
    return values;
  }

  /** Counts the logins that were repeated on an open connection. */
  private static double renewals(Map<MetricName, ? extends Metric> metrics) {
    return metrics.values().stream()
        .filter(metric -> "successful-reauthentication-total".equals(metric.metricName().name()))
        .mapToDouble(metric -> (Double) metric.metricValue())
        .sum();
  }

  private Map<String, Object> memberSettings(String group) {
    Map<String, Object> settings = settings();
    settings.put("group.id", group);
    settings.put("auto.offset.reset", "earliest");
    // The last, empty fetch holds up the close.
    settings.put("fetch.max.wait.ms", 100);
    return settings;
  }

  private Map<String, Object> settings() {
    Map<String, Object> settings = new HashMap<>();
    settings.put("bootstrap.servers", login.get("server"));
    settings.put("security.protocol", "SSL");
    settings.put("ssl.truststore.type", login.get("stores"));
    settings.put("ssl.truststore.location", login.get("authority"));
    if (!login.get("identity").isEmpty()) {
      settings.put("ssl.keystore.type", login.get("stores"));
      settings.put("ssl.keystore.location", login.get("identity"));
    }
    if (!"PEM".equals(login.get("stores"))) {
      settings.put("ssl.truststore.password", login.get("password"));
      settings.put("ssl.keystore.password", login.get("password"));
    }
    if (!login.get("mechanism").isEmpty()) {
      addSasl(settings, login.get("mechanism"));
    }
    return settings;
  }

  private void addSasl(Map<String, Object> settings, String mechanism) {
    settings.put("security.protocol", "SASL_SSL");
    settings.put("sasl.mechanism", mechanism);
    if ("OAUTHBEARER".equals(mechanism)) {
      System.setProperty("org.apache.kafka.sasl.oauthbearer.allowed.urls", login.get("endpoint"));
      String oauth = SECURITY + "oauthbearer.OAuthBearer";
      settings.put("sasl.jaas.config", oauth + "LoginModule required;");
      settings.put("sasl.login.callback.handler.class", oauth + "LoginCallbackHandler");
      settings.put("sasl.oauthbearer.token.endpoint.url", login.get("endpoint"));
      settings.put("sasl.oauthbearer.client.credentials.client.id", login.get("user"));
      settings.put("sasl.oauthbearer.client.credentials.client.secret", login.get("password"));
      return;
    }
    String module = "PLAIN".equals(mechanism) ? "plain.PlainLoginModule" : "scram.ScramLoginModule";
    settings.put(
        "sasl.jaas.config",
        "%s required username=\"%s\" password=\"%s\";"
            .formatted(SECURITY + module, login.get("user"), login.get("password")));
  }
}
