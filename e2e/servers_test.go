//go:build integration

package e2e

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/app/ports"
	"github.com/millrace-io/millrace/internal/store"
)

// server is a real store on loopback. The first test that needs it starts it, and one that cannot start fails them all.
type server struct {
	root     string   // the URL of its bucket or cluster
	endpoint string   // of an object store
	env      []string // by which a process reaches it
	dir      string
	said     output
	input    io.Writer
}

func shared(start func(*server)) func(testing.TB) *server {
	once := sync.OnceValues(func() (s *server, failure any) {
		s = &server{}
		defer func() { failure = recover() }()
		var err error
		s.dir, err = os.MkdirTemp("", "millrace-server-")
		must(err)
		atExit(func() { _ = os.RemoveAll(s.dir) })
		start(s)
		return s, nil
	})
	return func(t testing.TB) *server {
		t.Helper()
		s, failure := once()
		require.Nil(t, failure, "a server did not start; .ci/integration installs them\n%s", &s.said)
		return s
	}
}

func (s *server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(context.Background(), program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.Env = s.dir, &s.said, &s.said, slices.Concat(inherited, s.env)
	return cmd
}

func (s *server) run(program string, args ...string) {
	cmd := s.command(program, args...)
	var err error
	s.input, err = cmd.StdinPipe()
	must(err)
	must(cmd.Start())
	atExit(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
}

func (s *server) write(name, text string) string {
	must(os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600))
	return filepath.Join(s.dir, name)
}

// inherited is the environment for outside programs. It is taken before share adds to this process's own, so that no test
// depends on which servers have started before it.
var inherited = os.Environ()

// share lets this process reach the server too.
func (s *server) share(env ...string) {
	s.env = append(s.env, env...)
	for _, setting := range env {
		name, value, _ := strings.Cut(setting, "=")
		must(os.Setenv(name, value))
	}
}

func until(ready func() error) {
	err := ready()
	for deadline := time.Now().Add(patience); err != nil && time.Now().Before(deadline); err = ready() {
		time.Sleep(100 * time.Millisecond)
	}
	must(err)
}

func (s *server) awaitSaying(pattern string) (match []string) {
	until(func() error {
		if match = regexp.MustCompile(pattern).FindStringSubmatch(s.said.String()); match == nil {
			return fmt.Errorf("it has not said %q", pattern)
		}
		return nil
	})
	return match
}

func freePorts(n int) (numbers []string) {
	addresses, err := ports.Reserve("", 0, n)
	must(err)
	for _, address := range addresses {
		numbers = append(numbers, fmt.Sprint(address.Port))
	}
	return numbers
}

const seaweedUsers = `{"identities": [
	{"name": "writer", "credentials": [{"accessKey": "writer", "secretKey": "writer-secret"}], "actions": ["Admin"]},
	{"name": "reader", "credentials": [{"accessKey": "reader", "secretKey": "reader-secret"}], "actions": ["Read", "List"]},
	{"name": "anonymous", "actions": ["Read:open", "List:open", "Write:open"]}]}`

var seaweed = shared(func(s *server) {
	ports := freePorts(8)
	args := []string{
		"server", "-s3", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3.port.iceberg=0", "-volume.max=100",
		"-master.volumeSizeLimitMB=1000", "-s3.config=" + s.write("users.json", seaweedUsers),
	}
	for i, part := range []string{"s3", "master", "volume", "filer"} {
		args = append(args, "-"+part+".port="+ports[2*i], "-"+part+".port.grpc="+ports[2*i+1])
	}
	s.run("weed", args...)
	s.root, s.endpoint = "s3://lake", "http://127.0.0.1:"+ports[0]
	s.share("AWS_ACCESS_KEY_ID=writer", "AWS_SECRET_ACCESS_KEY=writer-secret", "AWS_SESSION_TOKEN=", "AWS_PROFILE=",
		"AWS_CONFIG_FILE="+os.DevNull, "AWS_EC2_METADATA_DISABLED=true", "AWS_ENDPOINT_URL_S3="+s.endpoint)
	client := s3.New(s3.Options{
		BaseEndpoint: &s.endpoint, Region: "us-east-1", UsePathStyle: true, Retryer: aws.NopRetryer{},
		Credentials: credentials.NewStaticCredentialsProvider("writer", "writer-secret", ""),
	})
	for _, bucket := range []string{"lake", "open"} {
		until(func() error {
			_, err := client.CreateBucket(context.Background(), &s3.CreateBucketInput{Bucket: &bucket})
			return err
		})
	}
	for i := range 50 { // soon after its start, it holds a write up for many seconds
		until(func() error {
			return store.WriteFile(context.Background(), store.Open(s.root), fmt.Sprint("ready/", i), []byte("ready"))
		})
	}
})

var fakeGCS = shared(func(s *server) {
	port := freePorts(1)[0]
	s.root, s.endpoint = "gs://lake", "http://127.0.0.1:"+port
	s.run("fake-gcs-server", "-scheme=http", "-host=127.0.0.1", "-port="+port, "-backend=memory", "-log-level=error",
		"-external-url="+s.endpoint, "-public-host=127.0.0.1")
	s.share("STORAGE_EMULATOR_HOST=" + s.endpoint)
	until(func() error {
		request, _ := http.NewRequestWithContext(context.Background(), http.MethodPost, s.endpoint+"/storage/v1/b", strings.NewReader(`{"name":"lake"}`))
		answer, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		return answer.Body.Close()
	})
})

func azureConnection(endpoint, key string) string {
	return "AZURE_STORAGE_CONNECTION_STRING=DefaultEndpointsProtocol=http;AccountName=acme;AccountKey=" + key + ";BlobEndpoint=" + endpoint + "/acme"
}

const azureKey = "c2VjcmV0"

var azurite = shared(func(s *server) {
	port := freePorts(1)[0]
	s.root, s.endpoint, s.env = "azblob://lake", "http://127.0.0.1:"+port, []string{"AZURITE_ACCOUNTS=acme:" + azureKey}
	s.run("azurite-blob", "--blobHost=127.0.0.1", "--blobPort="+port, "--inMemoryPersistence", "--silent", "--skipApiVersionCheck", "--disableTelemetry")
	s.share(azureConnection(s.endpoint, azureKey))
	s.awaitSaying("successfully listens")
	_, err := azureContainer().Create(context.Background(), nil)
	must(err)
})

func azureContainer() *container.Client {
	client, err := container.NewClientFromConnectionString(os.Getenv("AZURE_STORAGE_CONNECTION_STRING"), "lake", nil)
	must(err)
	return client
}

// startHDFS leaves the active namenode's own URL as the endpoint.
func (s *server) startHDFS(options []string, args ...string) {
	program, err := filepath.Abs("servers/hdfs/MiniCluster.java")
	must(err)
	options = append(options, "-Xmx1g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Djava.net.preferIPv4Stack=true", "-Dsun.jnu.encoding=UTF-8",
		"--add-opens=java.base/java.lang=ALL-UNNAMED", "-cp", filepath.Join(os.Getenv("MILLRACE_JARS"), "hdfs", "*"), program, s.dir)
	s.run("java", append(options, args...)...)
	m := s.awaitSaying(`ready on port (\d+)|Exception in thread "main"|error: `)
	if m[1] == "" {
		panic("HDFS failed")
	}
	s.root, s.endpoint = "hdfs://lake", "hdfs://127.0.0.1:"+m[1]
}

var hadoop = shared(func(s *server) {
	s.startHDFS(nil)
	s.share("HADOOP_CONF_DIR="+s.dir, "HADOOP_USER_NAME=etl")
})

// kerberized is HDFS behind a KDC, with a ticket of the user etl. This process does not reach it.
var kerberized = shared(func(s *server) {
	address := "127.0.0.1:" + freePorts(1)[0]
	config := s.write("krb5.conf", fmt.Sprintf(`[libdefaults]
default_realm = MILLRACE.TEST
dns_lookup_kdc = false
dns_lookup_realm = false
rdns = false
udp_preference_limit = 1
[realms]
MILLRACE.TEST = {
  kdc = %[1]s
  kdc_listen = %[1]s
  kdc_tcp_listen = %[1]s
  database_name = %[2]s/principals
  key_stash_file = %[2]s/stash
}
[logging]
kdc = STDERR
`, address, s.dir))
	s.env = []string{"KRB5_CONFIG=" + config, "KRB5_KDC_PROFILE=" + config, "KRB5CCNAME=FILE:" + s.dir + "/ticket"}
	must(s.command("kdb5_util", "create", "-s", "-P", rand.Text()).Run())
	for _, name := range []string{"hdfs/localhost", "etl"} {
		must(s.command("kadmin.local", "addprinc", "-randkey", name).Run())
		must(s.command("kadmin.local", "ktadd", "-k", "keytab", name).Run())
	}
	s.run("krb5kdc", "-n")
	until(func() error { return s.command("kinit", "-k", "-t", "keytab", "etl").Run() })
	s.startHDFS([]string{"-Djava.security.krb5.conf=" + config}, filepath.Join(s.dir, "keytab"))
	s.env = append(s.env, "HADOOP_CONF_DIR="+s.dir)
})

var stores = map[string]func(testing.TB) *server{"s3": seaweed, "gcs": fakeGCS, "azure": azurite, "hdfs": hadoop}

// folder returns the URL of a place that no other test uses.
func (s *server) folder() string { return s.root + "/" + strings.ToLower(rand.Text()[:10]) }

// on lets the world's processes reach a server, and returns a folder there.
func (w *world) on(start func(testing.TB) *server) string {
	s := start(w)
	w.env = append(w.env, s.env...)
	return s.folder()
}
