"""Folders that a test shares with a server which runs as another user."""

import os
import struct


def open_to_all(folder):
    """A default ACL, so that the server may change what a test creates below, whatever the test's user and umask."""
    owner, group, others = (struct.pack("<HHi", tag, 0o7, -1) for tag in (0x01, 0x04, 0x20))
    folder.chmod(0o777)
    if os.geteuid() == 0:
        os.setxattr(folder, "system.posix_acl_default", struct.pack("<I", 2) + owner + group + others)
    return folder
