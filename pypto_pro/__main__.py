"""`python -m pypto_pro` is the `pypto-pro` command."""

import sys

from pypto_pro.tools.cli import main

sys.exit(main())
