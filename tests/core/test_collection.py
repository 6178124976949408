"""Arrays in a circle of references are freed after much memory was used, and small jobs pay for no collection."""

import gc
import weakref

from wmlab.core.shutdown import collect_after_use


class Circle:
    def __init__(self):
        self.itself = self


def test_garbage_is_collected_once_the_used_memory_adds_up():
    gc.disable()
    try:
        collect_after_use(2**30)
        garbage = weakref.ref(Circle())
        collect_after_use(2**27)
        assert garbage() is not None
        collect_after_use(2**27)
        assert garbage() is None
    finally:
        gc.enable()
