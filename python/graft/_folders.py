"""Where the package's libraries are. This is imported before the extension, which needs them."""

import os
import sys

if sys.platform == "win32":
    PLUGINS = os.path.join(os.path.dirname(__file__), "bin")
    os.add_dll_directory(PLUGINS)
else:
    PLUGINS = os.path.join(os.path.dirname(__file__), "lib", "graft")
