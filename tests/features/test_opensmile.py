import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from factories import make_speech

from crossemo.features.opensmile import OpenSmile

opensmile = pytest.importorskip("opensmile", reason="needs the 'opensmile' extra")


@pytest.mark.slow
def test_a_non_ascii_installation_path_gives_the_same_vector(tmp_path):
    site_directory = tmp_path / "José"
    shutil.copytree(Path(opensmile.__file__).parent, site_directory / "opensmile")
    np.save(tmp_path / "waveform.npy", make_speech())
    script = (
        "import numpy as np, opensmile\n"
        "from crossemo.features.opensmile import OpenSmile\n"
        "assert not opensmile.__file__.isascii()\n"
        "np.save('vector.npy', OpenSmile('eGeMAPSv02').extract(np.load('waveform.npy')))"
    )
    environment = os.environ | {"PYTHONPATH": str(site_directory)}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
    expected = OpenSmile("eGeMAPSv02").extract(make_speech())
    np.testing.assert_array_equal(np.load(tmp_path / "vector.npy"), expected)
