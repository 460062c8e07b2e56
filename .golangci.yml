version: "2"
run:
  build-tags: [integration, record, mutants]
linters:
  default: standard
  enable: [errorlint, gocyclo, misspell, unconvert]
  settings:
    gocyclo:
      min-complexity: 20
    staticcheck:
      # The defaults, less the last five: each would analyse every function of every dependency, for minutes.
      checks: [all, -ST1000, -ST1003, -ST1016, -ST1020, -ST1021, -ST1022, -S1011, -SA4017, -SA4018, -SA4023, -SA5012]
      dot-import-whitelist:
        - github.com/millrace-io/millrace/internal/ledger
        - github.com/millrace-io/millrace/internal/schema
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/millrace-io/millrace]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
