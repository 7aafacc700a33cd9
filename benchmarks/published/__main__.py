import os
import sys

if __name__ == "__main__":
    os.environ["PYPTO_PRO_MODE"] = "fast"
    os.environ.pop("PYPTO_PRO_TARGET", None)

    from benchmarks.published.cli import main

    sys.exit(main())
