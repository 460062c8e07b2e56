<!-- Names the jars that AvroLoop.java runs on, and the one that Spark needs to read Avro. Nothing is built from it. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>io.millrace</groupId>
  <artifactId>peers-for-bench</artifactId>
  <version>0</version>
  <dependencies>
    <dependency><groupId>org.apache.avro</groupId><artifactId>avro</artifactId><version>1.12.2</version></dependency>
    <dependency><groupId>org.apache.parquet</groupId><artifactId>parquet-avro</artifactId><version>1.18.2</version></dependency>
    <dependency><groupId>org.apache.hadoop</groupId><artifactId>hadoop-client-api</artifactId><version>3.5.0</version></dependency>
    <dependency><groupId>org.apache.hadoop</groupId><artifactId>hadoop-client-runtime</artifactId><version>3.5.0</version></dependency>
    <!-- The version of pyspark in requirements.txt, which brings all that this jar depends on. -->
    <dependency>
      <groupId>org.apache.spark</groupId><artifactId>spark-avro_2.13</artifactId><version>4.3.0</version>
      <exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>
    </dependency>
  </dependencies>
</project>
