"""Where and how work runs: processes, the cache, atomic writes, progress."""
