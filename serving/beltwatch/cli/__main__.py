import sys

from beltwatch.cli.main import main

sys.exit(main())
