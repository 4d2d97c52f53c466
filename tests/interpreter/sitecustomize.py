"""Every interpreter that the tests start runs this first, as does the one that runs them.

Importing torch, scipy and pandas makes a great many lasting objects. The collector need not scan
them again and again, which is a quarter of the time of those imports, nor once more at the end.
"""

import atexit
import gc

gc.set_threshold(100_000)
atexit.register(gc.freeze)
