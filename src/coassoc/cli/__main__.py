import sys

from _coassoc_command import main

sys.exit(main())
