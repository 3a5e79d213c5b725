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
    - lll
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
    lll:
      line-length: 120
      tab-width: 4
    staticcheck:
      checks: [all, -QF1008] # rec.Key.String() says more than rec.String()
  exclusions:
    presets: [std-error-handling]
    rules:
      - linters: [errcheck]
        source: "defer (tx\\.Rollback|dir\\.close)\\(\\)"
      # A struct tag cannot be wrapped, and a long literal is easier to search for in one piece.
      - linters: [lll]
        source: '`\w+:".*`|^\s*(\S+:\s+)?("([^"\\]|\\.){90,}"|`[^`]{90,}`)[,)]*$'
formatters:
  enable: [gofmt, goimports, golines]
  settings:
    golines:
      max-len: 120
      tab-len: 4
      reformat-tags: false
    goimports:
      local-prefixes: [github.com/edgelink/edgelink]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
