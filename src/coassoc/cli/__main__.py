import sys

from coassoc.cli import main

sys.exit(main())
