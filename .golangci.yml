version: "2"
run:
  build-tags: [integration, record, mutants]
linters:
  default: standard
  enable: [depguard, errorlint, gocyclo, misspell, unconvert]
  settings:
    # Each floor of internal/ imports only those below it: base, store, data, format, table, protocol, job, app.
    depguard:
      rules:
        base:
          files: ["**/internal/base/**", "!$test"]
          deny:
            - {pkg: github.com/millrace-io/millrace/internal/store, desc: base lies below it}
            - {pkg: github.com/millrace-io/millrace/internal/data, desc: base lies below it}
            - {pkg: github.com/millrace-io/millrace/internal/format, desc: base lies below it}
            - {pkg: github.com/millrace-io/millrace/internal/table, desc: base lies below it}
            - {pkg: github.com/millrace-io/millrace/internal/protocol, desc: base lies below it}
            - {pkg: github.com/millrace-io/millrace/internal/job, desc: base lies below it}
            - {pkg: github.com/millrace-io/millrace/internal/app, desc: base lies below it}
        store:
          files: ["**/internal/store/**", "!$test"]
          deny:
            - {pkg: github.com/millrace-io/millrace/internal/data, desc: store lies below it}
            - {pkg: github.com/millrace-io/millrace/internal/format, desc: store lies below it}
            - {pkg: github.com/millrace-io/millrace/internal/table, desc: store lies below it}
            - {pkg: github.com/millrace-io/millrace/internal/protocol, desc: store lies below it}
            - {pkg: github.com/millrace-io/millrace/internal/job, desc: store lies below it}
            - {pkg: github.com/millrace-io/millrace/internal/app, desc: store lies below it}
        data:
          files: ["**/internal/data/**", "!$test"]
          deny:
            - {pkg: github.com/millrace-io/millrace/internal/format, desc: data lies below it}
            - {pkg: github.com/millrace-io/millrace/internal/table, desc: data lies below it}
            - {pkg: github.com/millrace-io/millrace/internal/protocol, desc: data lies below it}
            - {pkg: github.com/millrace-io/millrace/internal/job, desc: data lies below it}
            - {pkg: github.com/millrace-io/millrace/internal/app, desc: data lies below it}
        format:
          files: ["**/internal/format/**", "!$test"]
          deny:
            - {pkg: github.com/millrace-io/millrace/internal/table, desc: format lies below it}
            - {pkg: github.com/millrace-io/millrace/internal/protocol, desc: format lies below it}
            - {pkg: github.com/millrace-io/millrace/internal/job, desc: format lies below it}
            - {pkg: github.com/millrace-io/millrace/internal/app, desc: format lies below it}
        table:
          files: ["**/internal/table/**", "!$test"]
          deny:
            - {pkg: github.com/millrace-io/millrace/internal/protocol, desc: table lies below it}
            - {pkg: github.com/millrace-io/millrace/internal/job, desc: table lies below it}
            - {pkg: github.com/millrace-io/millrace/internal/app, desc: table lies below it}
        protocol:
          files: ["**/internal/protocol/**", "!$test"]
          deny:
            - {pkg: github.com/millrace-io/millrace/internal/job, desc: protocol lies below it}
            - {pkg: github.com/millrace-io/millrace/internal/app, desc: protocol lies below it}
        job:
          files: ["**/internal/job/**", "!$test"]
          deny:
            - {pkg: github.com/millrace-io/millrace/internal/app, desc: job lies below it}
        workflows:
          files: ["**/workflows/**", "!$test"]
          deny:
            - {pkg: github.com/millrace-io/millrace/internal/job, desc: a workflow does no I/O}
            - {pkg: github.com/millrace-io/millrace/internal/app, desc: a workflow does no I/O}
            - {pkg: github.com/millrace-io/millrace/internal/table/receipts, desc: a workflow does no I/O}
    gocyclo:
      min-complexity: 20
    staticcheck:
      dot-import-whitelist:
        - github.com/millrace-io/millrace/internal/table/ledger
        - github.com/millrace-io/millrace/internal/data/schema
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
