// Asks Spark what expressions give: java -cp 'JARS/*' Oracle.java ROWS EXPRESSIONS ANSWERS
//
// ROWS holds one expression, an array of structs. EXPRESSIONS holds one a line. Each line of ANSWERS has the expression, its
// type and its value in each row, between tabs. An expression that Spark refuses has "refused" for its type, and a row on which it
// fails has "fails". Spark's own analyzer and interpreter do the work, but a row at a time and with no job, which is far cheaper.

import java.nio.file.*;
import java.util.*;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.*;
import org.apache.spark.sql.catalyst.optimizer.*;
import org.apache.spark.sql.catalyst.plans.logical.*;
import org.apache.spark.sql.catalyst.util.*;
import org.apache.spark.sql.types.*;
import org.apache.spark.unsafe.types.UTF8String;

public class Oracle {
  static SparkSession spark;

  public static void main(String[] paths) throws Exception {
    spark = SparkSession.builder().master("local[1]")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.driver.bindAddress", "127.0.0.1")
        .config("spark.ui.enabled", "false")
        .config("spark.sql.codegen.factoryMode", "NO_CODEGEN")
        .config("spark.sql.session.timeZone", "Europe/Berlin")
        .getOrCreate();
    spark.sparkContext().setLogLevel("OFF");

    LogicalPlan table = analyze("SELECT " + Files.readString(Path.of(paths[0])));
    StructType columns = (StructType) ((ArrayType) typeOf(table)).elementType();
    ArrayData rows = run(projections(table), InternalRow.empty()).getArray(0);
    spark.createDataFrame(new ArrayList<Row>(), columns.asNullable()).createOrReplaceTempView("source");

    List<String> answers = new ArrayList<>();
    for (String expression : Files.readAllLines(Path.of(paths[1]))) {
      answers.add(expression + "\t" + answer(expression, rows, columns.size()));
    }
    Files.write(Path.of(paths[2]), answers);
    spark.stop();
  }

  static String answer(String expression, ArrayData rows, int width) {
    DataType type;
    List<InterpretedProjection> steps;
    try {
      LogicalPlan plan = analyze("SELECT " + expression + " AS v FROM source");
      type = typeOf(plan);
      steps = projections(plan);
    } catch (Exception refusal) {
      return "refused";
    }
    StringJoiner line = new StringJoiner("\t").add(type.catalogString());
    for (int i = 0; i < rows.numElements(); i++) {
      try {
        line.add(spell(run(steps, rows.getStruct(i, width)), 0, type));
      } catch (Exception failure) {
        line.add("fails");
      }
    }
    return line.toString();
  }

  static LogicalPlan analyze(String query) throws Exception {
    LogicalPlan plan = spark.sessionState().analyzer().execute(spark.sessionState().sqlParser().parsePlan(query));
    spark.sessionState().analyzer().checkAnalysis(plan);
    plan = ReplaceExpressions.apply(plan);
    for (LogicalPlan before = null; plan != before; ) {
      before = plan;
      plan = RewriteWithExpression.apply(plan);
    }
    return plan;
  }

  static DataType typeOf(LogicalPlan plan) {
    return plan.output().head().dataType();
  }

  @SuppressWarnings({"unchecked", "rawtypes"})
  static List<InterpretedProjection> projections(LogicalPlan plan) {
    LinkedList<InterpretedProjection> steps = new LinkedList<>();
    while (plan instanceof Project project) {
      plan = project.child();
      InterpretedProjection step = new InterpretedProjection((scala.collection.immutable.Seq) project.projectList(), plan.output());
      step.initialize(0);
      steps.addFirst(step);
    }
    return steps;
  }

  static InternalRow run(List<InterpretedProjection> steps, InternalRow row) {
    for (InterpretedProjection step : steps) {
      row = step.apply(row);
    }
    return row;
  }

  static String spell(SpecializedGetters holder, int at, DataType type) {
    if (holder.isNullAt(at)) {
      return "null";
    }
    Object value = holder.get(at, type);
    StringJoiner parts = new StringJoiner(",", "[", "]");
    if (type instanceof StructType struct) {
      for (int i = 0; i < struct.size(); i++) {
        parts.add(spell((InternalRow) value, i, struct.fields()[i].dataType()));
      }
    } else if (type instanceof ArrayType array) {
      for (int i = 0; i < ((ArrayData) value).numElements(); i++) {
        parts.add(spell((ArrayData) value, i, array.elementType()));
      }
    } else if (type instanceof MapType map) {
      MapData entries = (MapData) value;
      for (int i = 0; i < entries.numElements(); i++) {
        parts.add(spell(entries.keyArray(), i, map.keyType()) + ":" + spell(entries.valueArray(), i, map.valueType()));
      }
    } else {
      return spellPlain(value);
    }
    return parts.toString();
  }

  static String spellPlain(Object value) {
    if (value instanceof Double || value instanceof Float) {
      return "x" + Long.toHexString(Double.doubleToLongBits(((Number) value).doubleValue()));
    }
    if (value instanceof Decimal decimal) {
      return decimal.toJavaBigDecimal().toPlainString();
    }
    if (value instanceof UTF8String text) {
      value = text.getBytes();
    }
    if (value instanceof byte[] bytes) {
      StringBuilder quoted = new StringBuilder("'");
      for (byte b : bytes) {
        quoted.append(b < ' ' || b > '~' || b == '%' ? String.format("%%%02x", b) : String.valueOf((char) b));
      }
      return quoted + "'";
    }
    return value.toString();
  }
}
