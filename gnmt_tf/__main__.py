import sys

from gnmt_tf.cli import main

sys.exit(main())
