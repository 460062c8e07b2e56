//go:build integration

package e2e

import (
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/user"
	"regexp"
	"strings"
	"testing"

	"github.com/colinmarc/hdfs/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/store/location"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

// superuser is a client of whoever started the cluster.
func (w *world) superuser() *hdfs.Client {
	me, err := user.Current()
	require.NoError(w, err)
	client, err := hdfs.NewClient(hdfs.ClientOptions{Addresses: []string{location.Split(hadoop(w).endpoint).Host}, User: me.Username})
	require.NoError(w, err)
	w.Cleanup(func() { _ = client.Close() })
	return client
}

func TestIntegrationHDFSAFileThatIsOpenIsNotReady(t *testing.T) {
	w := newWorld(t)
	folder, client := w.on(hadoop), w.superuser()
	hold := func(url string, data []byte) *hdfs.FileWriter {
		file, err := client.Create(location.Split(url).Path)
		require.NoError(t, err)
		_, err = file.Write(data)
		require.NoError(t, err)
		require.NoError(t, file.Hsync()) // so it looks whole
		return file
	}
	done := func(file *hdfs.FileWriter) {
		w.await("the file to close", func() bool { return file.Close() == nil })
	}
	w.land("last.avro", 2, 10)
	last, err := os.ReadFile(w.path("in/last.avro"))
	require.NoError(t, err)
	w.remove("in")
	w.landMany(2, 10)
	w.upload("in", folder+"/in")
	file := hold(folder+"/in/last.avro", last)
	w.ingestAt(folder+"/in", folder+"/out").exits(0).says("ingested 2 files").says("1 younger")
	assert.Equal(t, 1, w.status("out").Files.TooYoung)
	done(file)
	w.ingestAt(folder+"/in", folder+"/out").exits(0).says("ingested 1 file")
	w.remoteHoldsOnce(folder+"/out", 30)

	w.remove("out")
	rows := w.scatter(1, 3)
	w.upload("out", folder+"/old")
	file = hold(folder+"/old/dt=20240520/hour=0/open.parquet", kit.Parquet{First: rows, Rows: 10}.Bytes(t))
	w.compactAt(folder + "/old").exits(0).says("merged 3 files into 1").says("1 younger")
	done(file)
	w.remoteHoldsOnce(folder+"/old", rows+10)
}

func TestIntegrationHDFSUsersAndPermissions(t *testing.T) {
	w := newWorld(t)
	table, client := w.on(hadoop), w.superuser()
	partition := location.Split(table).Path + "/dt=20240520/hour=0"
	rows := w.scatter(1, 3)
	w.upload("out", table)
	for i := range 3 {
		name := fmt.Sprintf("%s/part-%d.parquet", partition, i)
		require.NoError(t, client.Chown(name, "hive", ""))
		require.NoError(t, client.Chmod(name, 0o644))
	}
	require.NoError(t, client.Chown(partition, "hive", ""))
	w.compactAt(table).exits(1).warns("etl may not change " + partition)
	require.NoError(t, client.Chmod(partition, 0o1777))
	w.compactAt(table).exits(1).warns("etl may not change " + partition + "/part-")
	w.remoteHoldsOnce(table, rows)

	w.env = append(w.env, "HADOOP_USER_NAME="+client.User())
	w.compactAt(table).exits(0).says("merged 3 files into 1")
	merged, err := client.ReadDir(partition)
	require.NoError(t, err)
	require.Len(t, merged, 1)
	assert.Equal(t, "hive", merged[0].(*hdfs.FileInfo).Owner())
	assert.Equal(t, fs.FileMode(0o644), merged[0].Mode())

	require.NoError(t, client.Chmod(partition, 0o700))
	w.env = []string{"HADOOP_USER_NAME=guest"} // and no settings
	direct := hadoop(t).endpoint + location.Split(table).Path
	w.ingestAt(direct, "table").exits(1).warns("access is denied").warns(partition)
	w.ingestAt(direct+"-not", "table").exits(1).warns("does not exist")
	w.ingestAt("hdfs:///in", "table").exits(2).warns("HADOOP_CONF_DIR")
}

// This cluster is the test's own, so it may swap the namenodes.
func TestIntegrationHDFSWithKerberosAndAFailover(t *testing.T) {
	w := newWorld(t)
	folder := strings.Replace(w.on(kerberized), "hdfs://lake", "hdfs://", 1)
	w.landMany(files, rows)
	w.write("in/bad.avro", "")
	p := w.ingestAt("in", folder+"/out", "--concurrency=1", "--dead-letter="+folder+"/dead", "-v")
	w.await("a commit", func() bool { return w.start("status", "out", "--json").hasConsumed() })
	_, err := fmt.Fprintln(kerberized(t).input)
	require.NoError(t, err)
	kerberized(t).awaitSaying("swapped")
	p.exits(3).says(fmt.Sprintf("ingested %d files, 12,000 rows", files))
	w.compactAt(folder + "/out").exits(0).says(fmt.Sprintf("merged %d files into 1", files))
	w.ingestAt(folder+"/dead", "back").exits(3).warns("the file is empty")

	w.write("empty", "")
	for _, cache := range []string{"none", "empty"} {
		w.env = append(w.env, "KRB5CCNAME="+w.path(cache))
		w.compactAt(folder + "/out").exits(1).warns("run kinit")
	}
}

func TestIntegrationHDFSPassesOverAFrozenNamenode(t *testing.T) {
	w := newWorld(t)
	folder, active := w.on(hadoop), location.Split(hadoop(t).endpoint).Host
	frozen, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0") // it never accepts
	require.NoError(t, err)
	defer frozen.Close()
	var properties string
	for name, value := range map[string]string{
		"dfs.nameservices": "lake", "dfs.ha.namenodes.lake": "a,b", "dfs.namenode.rpc-address.lake.a": frozen.Addr().String(),
		"dfs.namenode.rpc-address.lake.b": strings.Replace(active, "127.0.0.1", "localhost", 1), // which sorts last
	} {
		properties += fmt.Sprintf("<property><name>%s</name><value>%s</value></property>", name, value)
	}
	w.write("conf/hdfs-site.xml", "<configuration>"+properties+"</configuration>")
	w.env = append(w.env, "HADOOP_CONF_DIR="+w.path("conf"))
	w.landMany(1, 10)
	w.upload("in", folder)
	w.ingestAt(folder, "out").exits(0)
	w.holdsOnce(10)
}

func (p *process) hasConsumed() bool {
	<-p.done
	return regexp.MustCompile(`"consumed": ?[1-9]`).MatchString(p.stdout.String())
}
