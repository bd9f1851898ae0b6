package cli

import (
	"cmp"
	"fmt"
	"log/slog"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/odradek-mq/odradek/internal/auth/certs"
	"github.com/odradek-mq/odradek/internal/auth/sasl"
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/tools/admin"
)

const (
	// reachesCluster is the annotation of the flags in this file.
	reachesCluster = "reaches-cluster"

	defaultServer  = "localhost:9092"
	defaultTimeout = 30 * time.Second
)

// connection holds the flags that say how to reach a cluster.
type connection struct {
	flags   *pflag.FlagSet
	sources config.ClientSources
	timeout time.Duration
}

func connectionFlags(cmd *cobra.Command) *connection {
	c := &connection{flags: new(pflag.FlagSet), timeout: defaultTimeout}
	flags, src := c.flags, &c.sources
	flags.VarP(commas(&src.Servers, anyText), "bootstrap-server", "b", "start at the broker at `HOST:PORT`, or any of a list (default "+defaultServer+")")
	flags.Var(one(&src.File, anyText), "command-config", "read a Kafka client's properties from `FILE`; flags win over it")
	flags.BoolVar(&src.TLS, "tls", false, "use TLS, as each of the next three also does")
	flags.Var(one(&src.CAFile, anyText), "tls-ca", "trust the authority in the PEM `FILE`, in place of the system's")
	flags.Var(one(&src.CertFile, anyText), "tls-cert", "show the certificate in the PEM `FILE`")
	flags.Var(one(&src.KeyFile, anyText), "tls-key", "its key, if that is in another `FILE`")
	flags.Var(one(&src.User, anyText), "sasl-user", "log in as `NAME`")
	flags.StringVar(&src.Password, "sasl-password", "", "with `PASSWORD`; better leave it to the variable or the prompt")
	flags.Var(one(&src.Mechanism, anyText), "sasl-mechanism", "by `NAME`: SCRAM-SHA-512 (default), SCRAM-SHA-256, PLAIN or OAUTHBEARER")
	flags.Var(one(&c.timeout, duration), "timeout", "give up a request after `TIME` (default "+defaultTimeout.String()+")")
	flags.VisitAll(func(flag *pflag.Flag) { flag.Annotations = map[string][]string{reachesCluster: {}} })
	cmd.Flags().AddFlagSet(flags)
	return c
}

// options reads the variables and files, and may ask for a password.
func (c *connection) options(s *session) (opts admin.Options, err error) {
	c.flags.VisitAll(func(flag *pflag.Flag) { err = cmp.Or(err, takeVariable(flag)) })
	if err != nil {
		return opts, err
	}
	settings, notices, err := config.LoadClient(c.sources)
	for _, n := range notices {
		s.warn("%s (%s): %s", cmp.Or(n.Key, "a line"), n.Source, n.Message)
	}
	if err != nil {
		return opts, mistake{err}
	}
	opts = admin.Options{Servers: settings.Servers, Timeout: max(c.timeout, 100*time.Millisecond), Version: softwareVersion()}
	if len(opts.Servers) == 0 {
		opts.Servers = []string{defaultServer}
	}
	if settings.ID != "" {
		opts.Kgo = append(opts.Kgo, kgo.ClientID(settings.ID))
	}
	if settings.TLS != nil {
		secured, err := certs.ClientConfig(settings.TLS)
		if err != nil {
			return opts, mistake{err}
		}
		opts.Kgo = append(opts.Kgo, kgo.DialTLSConfig(secured))
	}
	if settings.Login == nil {
		return opts, nil
	}
	login, err := logIn(s, settings.Login)
	opts.Kgo = append(opts.Kgo, login)
	return opts, err
}

func logIn(s *session, login *config.Login) (_ kgo.Opt, err error) {
	if login.Password == "" && login.Token == nil {
		if !s.interactive() {
			return nil, mistakef("the user %q needs a password: set %s", login.Username, variableFor("sasl-password"))
		}
		if login.Password, err = s.askSecret(fmt.Sprintf("Password of %s: ", login.Username)); err != nil {
			return nil, err
		}
	}
	mechanism, err := sasl.NewClient(login, sasl.Options{Now: time.Now, Logger: slog.New(slog.DiscardHandler)})
	return kgo.SASL(mechanism), err
}
