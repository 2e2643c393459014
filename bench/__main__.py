"""`python -m bench`. Its code is in a module that child processes can import."""

import sys

from bench.runner import main

sys.exit(main())
