import logging
import pickle
import random
import zlib
from typing import IO, Any

from django.core.cache.backends.filebased import FileBasedCache

from reviews.core import disk

logger = logging.getLogger(__name__)


class FigureCache(FileBasedCache):
    def set(self, *args: Any, **kwargs: Any) -> None:
        """A figure that cannot be kept is worked out again next time."""
        try:
            super().set(*args, **kwargs)
        except disk.DiskFull:
            pass  # /health/ says so
        except OSError as error:
            logger.warning("Could not cache a figure: %s", error)

    def _cull(self) -> None:
        """Listing the folder takes longer than writing a figure, so it is done only now and then."""
        if random.randrange(100) == 0:
            super()._cull()  # type: ignore[misc]

    def _write_content(self, file: IO[bytes], timeout: float | None, value: Any) -> None:
        # Less than Django's compression, which takes longer over a large array than it took to compute.
        content = zlib.compress(pickle.dumps(value, self.pickle_protocol), level=1)
        disk.check_room(len(content))
        file.write(pickle.dumps(self.get_backend_timeout(timeout), self.pickle_protocol))
        file.write(content)
