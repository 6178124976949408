"""Every tutorial can be followed to its figures. The one that needs Slurm is in system/test_slurm.py."""

from pathlib import Path

import pytest
from tutorial_pages import figures_of, with_outputs
from tutorial_runner import SMALL, TUTORIALS, follow, follow_tutorial, shrunk

PAGE = """\
Save this as `lab/greet.sh`:

```sh
echo "hello from $PWD/lab"; echo; echo "[1/2] a job: finished"; echo second; echo; echo third
```

```sh
bash lab/greet.sh
touch made.png
```

```text paragraphs=1-2
stale
```

![A figure](images/figure.png)

*`made.png`: a caption.*
"""


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in SMALL if name != "cluster"])
def test_a_tutorial_leads_to_its_figures(name):
    follow_tutorial(name)


def test_every_tutorial_can_be_made_small_and_every_image_is_shown():
    pages = {path.stem: path.read_text(encoding="utf-8") for path in TUTORIALS.glob("*.md")}
    assert set(pages) == set(SMALL)
    shown = {TUTORIALS / image for name, page in pages.items() for image in figures_of(shrunk(page, SMALL[name]))}
    assert shown == set((TUTORIALS / "images").iterdir())


def test_output_is_pasted_with_relative_paths_and_marked_cuts():
    outputs = follow(PAGE, Path.cwd())
    assert with_outputs(PAGE, outputs) == PAGE.replace("stale", "hello from lab\n\n…\nsecond\n…")


@pytest.mark.parametrize(
    ("right", "wrong", "complaint"),
    [
        ("bash lab/greet.sh", "bash lab/other.sh", "ended with status 127"),
        ("touch made.png", "touch other.png", "did not make"),
        ("*`made.png`: ", "*", "does not start with its figure's path"),
        ("```text paragraphs=1-2", "```python", "Say where to save"),
    ],
)
def test_a_page_that_cannot_be_followed_fails(right, wrong, complaint):
    with pytest.raises(AssertionError, match=complaint):
        follow(PAGE.replace(right, wrong), Path.cwd())
