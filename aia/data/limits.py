"""The sizes of batches, and every limit beyond which an input is refused. docs/limits.md has the same table."""

MB = 1 << 20

BATCH_ROWS = 16_384
BATCH_BYTES = 16 * MB
BATCH_CELLS = 1_000_000
# Sparse rows come in larger batches, since the work on each of their many columns is mostly overhead.
SPARSE_BATCH_BYTES = 64 * MB
# The most rows times classes in a batch of answers.
BATCH_PROBABILITIES = 1_000_000
# A file of at most so many rows shares a batch with its neighbours.
FEW_ROWS = 256
GATHERED_ROWS = 4_096
# A file this small is read once and then held, as long as all such together fit HELD_BYTES.
SMALL_FILE_BYTES = 16_384
HELD_BYTES = 32 * MB
# Below this, Python reads a block in less time than Arrow's reader takes to start.
TINY_BLOCK_BYTES = 2_048
BLOCK_BYTES = 8 * MB
SAMPLE_ROWS = 1_000
SAMPLE_BYTES = MB // 8

MAX_RECORD_BYTES = 32 * MB
MAX_COLUMNS = 100_000
MAX_LONG_FORM_CELLS = 50_000_000
# Layers of compression and archives around a file: data.csv.gz in a .tar.gz has three.
MAX_LAYERS = 6
# What has to be unpacked whole may grow this many times, once it is past FREE_UNPACK_BYTES.
MAX_EXPANSION = 200
FREE_UNPACK_BYTES = 256 * MB

MAX_PARTS = 20_000
MAX_TABLE_PARTS = 2_000
MAX_SERIES_PARTS = 2_000
# The longest training series may be this many times the mean, once all of them padded to it are past FREE_PADDED_STEPS.
MAX_PADDING = 20
FREE_PADDED_STEPS = 4_000_000
MAX_GRID_SIDE = 16
MAX_CLASSES = 1_000
# With --multi-label, an answer has a bit for each label in a signed 64-bit number.
MAX_MULTI_LABELS = 63
MAX_COUNTED_GROUPS = 10_000
# The largest price, loss or lambda. The learners add up such numbers in single precision.
MAX_AMOUNT = 1e30

MAX_PIXELS = 100_000_000
MAX_IMAGE_BYTES = 256 * MB
MAX_MANIFEST_BYTES = 256 * MB
# Beyond these, a JSON object is one column rather than one for each field.
MAX_NESTED_DEPTH = 8
MAX_NESTED_FIELDS = 200
