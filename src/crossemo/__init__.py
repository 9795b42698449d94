"""Speech emotion recognition that adapts to your recordings.

The public names are listed in `__init__.pyi`. Each is imported on first use, so that
`import crossemo` loads no numerical library.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
