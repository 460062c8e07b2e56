# These give the same result for the same arguments. The check takes them for changeable because of their caches, pools
# and allocations.
decls:
  encoding/json.Marshal: false
  encoding/json.Unmarshal: false
  fmt.Errorf: false
  fmt.Sprintf: false
  fmt.Sprint: false
  runtime.mallocgc: false
  # The order in which these meet a map's keys changes nothing: the first only copies, and the others sort them.
  maps.Copy: false
  (*github.com/millrace-io/millrace/internal/format.Tally).Add: false
  (*github.com/millrace-io/millrace/internal/protocol.Tally).AddRecords: false
