"""Runs `pypto-pro` in this process, which saves a test the start of another."""

import sys
import warnings
from types import SimpleNamespace
from unittest import mock

from pypto_pro.tools import cli


def pypto_pro(capsys, *arguments):
    with (
        mock.patch.object(sys, "argv", ["pypto-pro"]),
        mock.patch.object(sys, "path", list(sys.path)),
        mock.patch.object(warnings, "formatwarning", warnings.formatwarning),
        mock.patch.dict("os.environ"),
    ):
        try:
            status = cli.main([str(argument) for argument in arguments])
        except SystemExit as request:
            status = request.code
    out, err = capsys.readouterr()
    if isinstance(status, str):
        status, err = 1, err + status
    return SimpleNamespace(status=status, out=out, err=err)
