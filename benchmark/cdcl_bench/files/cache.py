"""Where downloads and other files that can be made again are kept."""

import os
from pathlib import Path


def cache_folder() -> Path:
    import platformdirs

    return Path(os.environ.get("CDCL_BENCH_CACHE") or platformdirs.user_cache_dir("cdcl-bench"))
