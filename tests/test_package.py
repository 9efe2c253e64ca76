import subprocess
import sys
import zipfile

from support.shared import CHECKOUT


def test_the_wheel_carries_what_the_code_reads(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory"]
    subprocess.run([*build, tmp_path], cwd=CHECKOUT, check=True)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    program = (
        "import earthrecord; from earthrecord.agent.models import load_models;"
        "from earthrecord.agent.briefs import system_prompt;"
        "from earthrecord.sandbox.image import image_tag;"
        "print(earthrecord.__file__, len(load_models()), image_tag(), system_prompt('record'))"
    )
    said = subprocess.check_output(
        [sys.executable, "-c", program], cwd=tmp_path / "site", text=True
    )
    assert said.startswith(f"{tmp_path}/site/earthrecord/__init__.py 12 earthrecord-sandbox:")


def test_help_loads_nothing_heavy():
    program = "import sys, earthrecord.cli; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert not loaded & {"inspect_ai", "numpy", "docker", "pydantic", "rasterio"}
