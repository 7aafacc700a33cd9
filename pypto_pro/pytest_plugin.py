"""Where an environment that was installed earlier looks for the pytest option."""

from pypto_pro_entry.pytest_plugin import *  # noqa: F403
