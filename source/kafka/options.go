package kafka

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"go.yaml.in/yaml/v3"

	"github.com/millrace-io/millrace/internal/data/isotime"
	"github.com/millrace-io/millrace/source"
)

// names is a list, or text with commas.
type names []string

func (n *names) UnmarshalYAML(node *yaml.Node) error {
	texts := []string{node.Value}
	if node.Kind != yaml.ScalarNode {
		if err := node.Decode(&texts); err != nil {
			return err
		}
	}
	*n = append(*n, strings.Fields(strings.ReplaceAll(strings.Join(texts, ","), ",", " "))...)
	return nil
}

// secure is the files for TLS, which needs none.
type secure struct {
	CAFile     string `yaml:"ca_file"`
	CertFile   string `yaml:"cert_file"`
	KeyFile    string `yaml:"key_file"`
	ServerName string `yaml:"server_name"`
}

type options struct {
	Brokers    names
	Topic      names
	Start      string
	Format     string
	Group      string
	AcceptGaps bool `yaml:"accept_gaps"`
	TLS        *secure
	SASL       *struct{ Mechanism, User, Password string }
	Registry   *struct {
		URL, User, Password string
		CAFile              string `yaml:"ca_file"`
	}

	after *time.Time // the start, if it is a time
}

func parseOptions(c source.Config) (o options, err error) {
	given := source.Options{}
	for name, value := range c.Options {
		switch text, isText := value.(string); {
		case name == "tls" && value == false:
		case name == "tls" && value == true:
			given[name] = map[string]any{}
		case name == "registry" && isText:
			given[name] = map[string]any{"url": text}
		case name == "topics":
			given["topic"] = value
		default:
			given[name] = value
		}
	}
	if err := given.Decode(&o); err != nil {
		return o, err
	}
	o.Topic = slices.Compact(slices.Sorted(slices.Values(o.Topic)))
	o.Start, o.Group = cmp.Or(o.Start, "earliest"), cmp.Or(o.Group, "millrace-"+c.Table)
	if o.Format = strings.ToLower(o.Format); o.Registry != nil {
		o.Format = cmp.Or(o.Format, "avro")
	}
	o.Format = cmp.Or(o.Format, "json")
	return o, o.check(c.Schema)
}

func (o *options) check(schema string) error {
	if t, ok := isotime.Parse([]byte(o.Start)); ok {
		o.after = new(time.Unix(t.Wall-t.Offset, t.Nanos))
	} else if millis, err := strconv.ParseInt(o.Start, 10, 64); err == nil && millis >= 1e11 {
		o.after = new(time.UnixMilli(millis))
	} else if o.Start != "earliest" && o.Start != "latest" {
		return source.Mistake("kafka's start is earliest, latest or a time such as 2024-05-20T10:00:00Z, not %q", o.Start)
	}
	switch {
	case len(o.Brokers) == 0 || len(o.Topic) == 0:
		return source.Mistake("kafka needs the options brokers and topic")
	case o.Format != "json" && o.Format != "avro":
		return source.Mistake("kafka's format is json or avro, not %q", o.Format)
	case o.Format == "json" && o.Registry != nil:
		return source.Mistake("a schema registry is for the format avro")
	case o.Format == "json" && schema == "":
		return source.Mistake("JSON values need the stream's schema")
	case o.Format == "avro" && o.Registry == nil && !strings.HasPrefix(schema, "{"):
		return source.Mistake("Avro values need the option registry, or an .avsc file as the stream's schema")
	case o.Registry != nil && schema != "":
		return source.Mistake("with a registry each record has its own schema: leave the stream's out")
	}
	return nil
}

func (s secure) config() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: s.ServerName}
	if s.CAFile != "" {
		text, err := os.ReadFile(s.CAFile)
		if config.RootCAs = x509.NewCertPool(); err != nil || !config.RootCAs.AppendCertsFromPEM(text) {
			return nil, source.Mistake("the ca_file %s cannot be read, or has no PEM certificate", s.CAFile)
		}
	}
	if s.CertFile != "" || s.KeyFile != "" {
		pair, err := tls.LoadX509KeyPair(s.CertFile, cmp.Or(s.KeyFile, s.CertFile))
		if err != nil {
			return nil, source.Mistake("the cert_file and key_file: %v", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func (o options) client() (*kgo.Client, error) {
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.Fetch.Int16(), 12) // the last that names a topic; some clusters have no IDs for them
	all := []kgo.Opt{kgo.SeedBrokers(o.Brokers...), kgo.MaxVersions(versions), kgo.ClientID("millrace"), kgo.DisableClientMetrics(), kgo.RetryTimeout(5 * time.Second)}
	if o.TLS != nil {
		config, err := o.TLS.config()
		if err != nil {
			return nil, err
		}
		all = append(all, kgo.DialTLSConfig(config))
	}
	if s := o.SASL; s != nil {
		salted := scram.Auth{User: s.User, Pass: s.Password}
		mechanism := map[string]sasl.Mechanism{
			"PLAIN":         plain.Auth{User: s.User, Pass: s.Password}.AsMechanism(),
			"SCRAM-SHA-256": salted.AsSha256Mechanism(), "SCRAM-SHA-512": salted.AsSha512Mechanism(),
		}[strings.ToUpper(cmp.Or(s.Mechanism, "plain"))]
		if mechanism == nil {
			return nil, source.Mistake("the SASL mechanism is plain, scram-sha-256 or scram-sha-512, not %q", s.Mechanism)
		}
		all = append(all, kgo.SASL(mechanism))
	}
	client, err := kgo.NewClient(all...)
	if err != nil {
		return nil, source.Mistake("kafka's brokers: %v", err)
	}
	return client, nil
}
