import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.HashMap;
import java.util.Map;
import org.apache.avro.Schema;
import org.apache.avro.file.DataFileReader;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericRecord;
import org.apache.hadoop.conf.Configuration;
import org.apache.parquet.avro.AvroParquetWriter;
import org.apache.parquet.hadoop.ParquetWriter;
import org.apache.parquet.hadoop.metadata.CompressionCodecName;
import org.apache.parquet.io.LocalOutputFile;

/** AvroLoop WORKLOAD SOURCE TARGET: copies records into AvroParquetWriter, one source file on each core. */
public final class AvroLoop {
  private static final long HOUR_MS = 3_600_000;
  private static final DateTimeFormatter HOUR = DateTimeFormatter.ofPattern("yyyy-MM-dd-HH").withZone(ZoneOffset.UTC);
  // Shared and empty, so that no writer parses Hadoop's XML defaults.
  private static final Configuration HADOOP = new Configuration(false);

  private record Partition(long hour, String sensor) {
    Path under(Path table) {
      Path folder = table.resolve("ts_hour=" + HOUR.format(Instant.ofEpochMilli(hour * HOUR_MS)));
      return sensor == null ? folder : folder.resolve("sensor=" + sensor);
    }
  }

  public static void main(String[] args) throws IOException {
    try (var tree = Files.walk(Path.of(args[1]))) {
      var files = tree.filter(path -> path.toString().endsWith(".avro")).sorted().toList();
      files.parallelStream().forEach(file -> convert(file, Path.of(args[2]), args[0].equals("iot")));
    }
  }

  private static void convert(Path file, Path table, boolean bySensor) {
    String name = file.getFileName().toString().replace(".avro", ".parquet");
    Map<Partition, ParquetWriter<GenericRecord>> writers = new HashMap<>();
    try (var reader = new DataFileReader<>(file.toFile(), new GenericDatumReader<GenericRecord>())) {
      GenericRecord row = null;
      while (reader.hasNext()) {
        row = reader.next(row);
        long hour = Math.floorDiv((Long) row.get("timestamp"), HOUR_MS);
        var partition = new Partition(hour, bySensor ? row.get("sensor_name").toString() : null);
        var writer = writers.get(partition);
        if (writer == null) {
          writer = open(Files.createDirectories(partition.under(table)).resolve(name), reader.getSchema());
          writers.put(partition, writer);
        }
        writer.write(row);
      }
      for (var writer : writers.values()) {
        writer.close();
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static ParquetWriter<GenericRecord> open(Path path, Schema schema) throws IOException {
    return AvroParquetWriter.<GenericRecord>builder(new LocalOutputFile(path))
        .withConf(HADOOP)
        .withDataModel(GenericData.get())
        .withSchema(schema)
        .withCompressionCodec(CompressionCodecName.ZSTD)
        .build();
  }
}
