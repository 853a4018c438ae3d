"""Sizes of batches, and the limits beyond which an input is refused."""

MB = 1 << 20

BATCH_ROWS = 16_384
BATCH_BYTES = 16 * MB
BLOCK_BYTES = 8 * MB
SAMPLE_ROWS = 1_000
SAMPLE_BYTES = MB // 8

MAX_RECORD_BYTES = 32 * MB
MAX_COLUMNS = 100_000
# Layers of compression and archives around a file: data.csv.gz in a .tar.gz has three.
MAX_LAYERS = 6
# What has to be unpacked whole may grow this many times, once it is past FREE_UNPACK_BYTES.
MAX_EXPANSION = 200
FREE_UNPACK_BYTES = 256 * MB
