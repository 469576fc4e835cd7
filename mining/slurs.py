"""English slurs, which are never keywords. They are in ROT13, so that no one reads them by chance.

Words with a common innocent sense, such as the names of breeds, plants and earthworks, are left out.
"""

import codecs

_LISTED = """
    avttre avttn avttnu avtthu arterff snttbg snt sntbg genaal genaavrf furznyr xvxr fcvp fcvpx jrgonpx ornare
    tbbx puvax puvanzna wnc cnxv enturnq gbjryurnq qnexvr qnexl qnexvrf wvtnobb cvpxnavaal tbyyvjbt jbt pbbyvr
    qntb jbc erqfxva fdhnj vawha tlccb cvxrl ergneq ergneqrq zbatbybvq fcnm cbbsgre juber fyhg phag
"""
SLURS = frozenset(word + ending for word in codecs.decode(_LISTED, "rot13").split() for ending in ("", "s", "z"))
