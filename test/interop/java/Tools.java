import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.reflect.InvocationTargetException;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.HexFormat;
import org.apache.kafka.common.utils.internals.Exit;

/**
 * Runs Kafka's tools one after another in one JVM, whose start costs far more than they do.
 *
 * <p>Each line of standard input has a tool's name and its arguments, apart by spaces. The answer
 * is the exit status, a colon, and in hexadecimal all that the tool printed.
 */
public final class Tools {
  private Tools() {}

  /** What a tool throws in place of ending the JVM. */
  private static final class Exited extends RuntimeException {
    private static final long serialVersionUID = 1L;
    private final int status;

    Exited(int status) {
      this.status = status;
    }
  }

  /** Answers each line of standard input. */
  public static void main(String[] args) throws IOException, ReflectiveOperationException {
    Exit.setExitProcedure(
        (status, message) -> {
          throw new Exited(status);
        });
    PrintStream answers = System.out;
    var printed = new ByteArrayOutputStream();
    var capture = new PrintStream(printed, true, StandardCharsets.UTF_8);
    System.setOut(capture);
    System.setErr(capture);
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      printed.reset();
      int status = run(line.split(" "));
      answers.println(status + ":" + HexFormat.of().formatHex(printed.toByteArray()));
    }
  }

  private static int run(String[] words) throws ReflectiveOperationException {
    Object args = Arrays.copyOfRange(words, 1, words.length);
    Class<?> tool = Class.forName("org.apache.kafka.tools." + words[0]);
    try {
      tool.getMethod("main", String[].class).invoke(null, args);
      return 0;
    } catch (InvocationTargetException e) {
      if (e.getCause() instanceof Exited exited) {
        return exited.status;
      }
      e.getCause().printStackTrace();
      return 1;
    }
  }
}
