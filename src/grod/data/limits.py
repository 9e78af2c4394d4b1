"""The sizes past which input is refused. docs/reference/data.md lists them."""

MAX_CELL_CHARS = 1_000_000
MAX_LINE_CHARS = 16_000_000
MAX_LABEL_CHARS = 1_000
MAX_COLUMNS = 16_384
MAX_CLASSES = 10_000
MAX_IMAGE_PIXELS = 120_000_000
# Only an ordinary JPEG can be decoded at a reduced size. Any other image is first held whole.
MAX_DECODING_BYTES = 400_000_000
# Encoders scale the shorter side up, which would make a sliver enormous.
MAX_ASPECT_RATIO = 1_000
MAX_NESTING = 64
TOO_DEEP = f"it is nested deeper than the limit of {MAX_NESTING} levels"
MAX_YAML_ALIASES = 1_000
# These formats are parsed whole. CSV, JSON Lines and Parquet stream, so they may be any size.
MAX_JSON_CHARS = 256_000_000
MAX_YAML_CHARS = 16_000_000
MAX_WORKBOOK_BYTES = 512_000_000
MAX_SHEET_CELLS = 20_000_000
