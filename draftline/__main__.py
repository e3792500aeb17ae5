import sys

from draftline.frontends.cli.main import main

sys.exit(main())
