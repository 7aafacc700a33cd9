"""The same work in each kernel language.

Each module has one function for each workload. It takes the inputs as torch tensors, does whatever need not be timed,
and returns a call that does the work and gives the result.
"""

# The tile of softmax and exp_sub.
ROWS, COLUMNS = 16, 512

# These two are the tiles of the examples, which the peers copy.
TILE_M, TILE_K, TILE_N = 128, 64, 256
QUERIES, KEYS, DIM = 128, 128, 128
