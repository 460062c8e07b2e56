import java.io.BufferedReader;
import java.io.File;
import java.io.FileOutputStream;
import java.io.InputStreamReader;
import java.io.OutputStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.hdfs.MiniDFSNNTopology;
import org.apache.hadoop.security.UserGroupInformation;

/**
 * Runs HDFS with two namenodes as the name service "lake", and writes a client's core-site.xml.
 *
 * <p>Arguments: a folder, and for Kerberos a keytab of hdfs/localhost. Each line on its input swaps the namenodes.
 */
public final class MiniCluster {
  public static void main(String[] args) throws Exception {
    Configuration client = new Configuration(false);
    if (args.length > 1) {
      client.set("hadoop.security.authentication", "kerberos");
      client.set("dfs.namenode.kerberos.principal", "hdfs/localhost@MILLRACE.TEST");
      client.set("dfs.data.transfer.protection", "authentication");
    }
    Configuration conf = new HdfsConfiguration();
    client.forEach(entry -> conf.set(entry.getKey(), entry.getValue()));
    conf.setInt("dfs.replication", 1);
    conf.setLong("dfs.blocksize", 1 << 20);
    conf.setInt("dfs.ha.tail-edits.period", 1);
    if (args.length > 1) {
      for (String role : new String[] {"namenode", "datanode"}) {
        conf.set("dfs." + role + ".kerberos.principal", "hdfs/localhost@MILLRACE.TEST");
        conf.set("dfs." + role + ".keytab.file", args[1]);
      }
      conf.set("dfs.web.authentication.kerberos.principal", "hdfs/localhost@MILLRACE.TEST");
      conf.setBoolean("dfs.block.access.token.enable", true);
      conf.setBoolean("ignore.secure.ports.for.testing", true);
      UserGroupInformation.setConfiguration(conf);
      UserGroupInformation.loginUserFromKeytab("hdfs/localhost@MILLRACE.TEST", args[1]);
    }
    MiniDFSNNTopology topology = new MiniDFSNNTopology().addNameservice(
        new MiniDFSNNTopology.NSConf("lake").addNN(new MiniDFSNNTopology.NNConf("a")).addNN(new MiniDFSNNTopology.NNConf("b")));
    try (MiniDFSCluster cluster = new MiniDFSCluster.Builder(conf, new File(args[0], "data")).nnTopology(topology).build()) {
      cluster.waitActive();
      int active = 1; // so that a client meets the standby first
      cluster.transitionToActive(active);
      cluster.getFileSystem(active).setPermission(new Path("/"), new FsPermission((short) 0777));

      client.set("fs.defaultFS", "hdfs://${service}");
      client.set("service", "lake");
      client.set("dfs.nameservices", "lake");
      client.set("dfs.ha.namenodes.lake", "a,b");
      client.set("dfs.namenode.rpc-address.lake.a", "127.0.0.1:" + cluster.getNameNodePort(0));
      client.set("dfs.namenode.rpc-address.lake.b", "127.0.0.1:" + cluster.getNameNodePort(1));
      try (OutputStream out = new FileOutputStream(new File(args[0], "core-site.xml"))) {
        client.writeXml(out);
      }
      System.out.println("ready on port " + cluster.getNameNodePort(active));
      for (BufferedReader in = new BufferedReader(new InputStreamReader(System.in)); in.readLine() != null; ) {
        cluster.transitionToStandby(active);
        active = 1 - active;
        cluster.transitionToActive(active);
        System.out.println("swapped");
      }
    }
    System.exit(0);
  }
}
