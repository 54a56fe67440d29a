"""python -m stridewise.check"""

import sys

from stridewise.check._command import main

sys.exit(main(sys.argv[1:]))
