import sys

from fitcast.cli import main

sys.exit(main())
