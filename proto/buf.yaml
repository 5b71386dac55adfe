version: v2
lint:
  use:
    - STANDARD
  ignore:
    - recastx
breaking:
  use:
    - FILE
