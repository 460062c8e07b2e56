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
