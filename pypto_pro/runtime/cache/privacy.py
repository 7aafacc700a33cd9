"""Code is loaded from the cache, so nobody but its user and root may be able to change it."""

from __future__ import annotations

import grp
import os
import pwd
import stat
from pathlib import Path

from pypto_pro._errors import error
from pypto_pro.core.diagnostics import calling_line

OTHERS_WRITE = stat.S_IWGRP | stat.S_IWOTH
_OTHERS_ENTER = stat.S_IXGRP | stat.S_IXOTH


def require_private(*folders: Path) -> None:
    """Each folder is inside the one before it. They need not exist."""
    others_can_reach = True
    for folder in folders:
        try:
            status = folder.stat()
        except OSError:  # whoever uses it reports that
            return
        advice = "set PYPTO_PRO_CACHE to a folder of your own"
        if status.st_uid not in (os.geteuid(), 0):
            problem = "belongs to another user"
        elif others_can_reach and _others_can_write(status):
            problem = "can be written by other users"
            advice += ", or clear this one and make it private with `chmod go-w`"
        else:
            others_can_reach = others_can_reach and bool(status.st_mode & _OTHERS_ENTER)
            continue
        message = f"cannot use {folders[0]} as the build cache: code is loaded from {folder}, which {problem}"
        raise error("cache", calling_line(), message, advice)


def _others_can_write(status: os.stat_result) -> bool:
    if status.st_mode & stat.S_IWOTH:
        return True
    return bool(status.st_mode & stat.S_IWGRP) and not _is_personal_group(status.st_gid, status.st_uid)


def _is_personal_group(gid: int, uid: int) -> bool:
    """Many systems give each user a group of the same name, and a umask that lets it write."""
    try:
        group, user = grp.getgrgid(gid), pwd.getpwuid(uid).pw_name
    except KeyError:
        return False
    return group.gr_name == user and set(group.gr_mem) <= {user}
