version: "2"
run:
  build-tags: [corpus, typescript]
  timeout: 10m
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocritic
    - intrange
    - misspell
    - modernize
    - noctx
    - nolintlint
    - revive
    - rowserrcheck
    - sloglint
    - sqlclosecheck
    - unconvert
    - unparam
    - usetesting
    - wastedassign
  settings:
    staticcheck:
      checks: [all, -QF1008] # rec.Key.String() says more than rec.String()
  exclusions:
    presets: [std-error-handling]
    rules:
      - linters: [errcheck]
        source: "defer (tx\\.Rollback|dir\\.close)\\(\\)"
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/edgelink/edgelink]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
