import os
import shutil

import pytest


def needs(program):
    """CI installs the program, so there its absence is a failure."""
    is_missing = not shutil.which(program) and not os.environ.get("CI")
    return pytest.mark.skipif(is_missing, reason=f"{program} is not installed")
