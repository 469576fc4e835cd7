"""Keywords for pictures, by searching a captioned collection and mining its text.

>>> searchannot.build("crawl/", "collection/")
>>> searchannot.Collection("collection/").annotate("photo.jpg").keywords
"""

import lazy_loader

# __init__.pyi lists the public names. Each loads on first use, so `--help` does not wait for NumPy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
