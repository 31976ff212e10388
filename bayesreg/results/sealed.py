"""An HDF5 file that is replaced all at once, and ends in the digest of its bytes."""

import errno
import hashlib
import os
import shutil
import uuid
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

_MARK = b"bayesreg sha256:"
_SEAL_LENGTH = len(_MARK) + hashlib.sha256().digest_size
_READ_SIZE = 2**20
# The "end of file address" in version 0 of HDF5's superblock, which h5py writes.
_HDF5_LENGTH = slice(40, 48)


def write_sealed(target: Path, content: memoryview) -> None:
    """At every moment the target is the whole old file or the whole new one."""
    draft = target.with_name(f".bayesreg-{uuid.uuid4().hex}.tmp")
    try:
        # A rename would replace these too, though the user could not write to them.
        if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
            raise PermissionError(errno.EACCES, "it is write-protected, or not a regular file")
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(content)
            file.write(_MARK + hashlib.sha256(content).digest())
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise type(error)(error.errno, f"cannot save: {error.strerror}", str(target)) from None
    finally:
        with suppress(OSError):
            draft.unlink()


def seal_is_broken(file: BinaryIO) -> bool:
    """Whether the file's bytes differ from those that were sealed. Without a seal, no more is read."""
    length = max(file.seek(0, os.SEEK_END) - _SEAL_LENGTH, 0)
    file.seek(length)
    seal = file.read(_SEAL_LENGTH)
    file.seek(0)
    if not seal.startswith(_MARK):
        # A tool that rewrites the file leaves no room for a seal. If there is room, it was overwritten.
        header = file.read(_HDF5_LENGTH.stop)
        return length > 0 and int.from_bytes(header[_HDF5_LENGTH], "little") == length
    digest = hashlib.sha256()
    for start in range(0, length, _READ_SIZE):
        digest.update(file.read(min(_READ_SIZE, length - start)))
    return seal != _MARK + digest.digest()
