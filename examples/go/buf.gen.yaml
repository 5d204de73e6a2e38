version: v2
clean: true
inputs:
  - directory: ../../proto
managed:
  enabled: true
  override:
    - file_option: go_package_prefix
      value: example.com/reach-client/gen
plugins:
  - local: [go, tool, protoc-gen-go]
    out: gen
    opt: paths=source_relative
    # Brings buf/validate along, which the contracts import.
    include_imports: true
  - local: [go, tool, protoc-gen-connect-go]
    out: gen
    opt: paths=source_relative
