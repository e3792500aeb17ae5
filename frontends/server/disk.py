"""The room that all temporary files share."""

import errno


class Disk:
    """It only keeps the account: each holder writes and deletes its own file."""

    def __init__(self, capacity_bytes: int) -> None:
        self.capacity_bytes = capacity_bytes
        self.used_bytes = 0
        self._held: dict[object, int] = {}

    def fits(self, holder: object, size: int) -> bool:
        return self.used_bytes - self._held.get(holder, 0) + size <= self.capacity_bytes

    def hold(self, holder: object, size: int) -> None:
        """Set how many bytes `holder` has."""
        self.release(holder)
        self._held[holder] = size
        self.used_bytes += size

    def release(self, holder: object) -> None:
        self.used_bytes -= self._held.pop(holder, 0)


def is_disk_full(error: BaseException) -> bool:
    """Whether that is behind an error, which may have been reworded on its way."""
    return any(
        isinstance(cause, OSError) and cause.errno in (errno.ENOSPC, errno.EDQUOT)
        for cause in (error, error.__cause__)
    )
