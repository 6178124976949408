"""Sequential MNIST: an image is read pixel by pixel, then classified (Montero et al., figure 4)."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wmlab.core.errors import SettingError
from wmlab.core.objectives import ObjectiveName
from wmlab.core.sequences import Trials
from wmlab.core.settings import Count, Settings
from wmlab.tasks.sequences import mnist_files

_PIXELS = mnist_files.SIDE**2
_BRIGHTEST = np.float32(255)


@dataclass(frozen=True)
class Images:
    """A set of labelled images, each cut into steps.

    Attributes:
        pixels: The brightness from 0 to 255, in bytes, of shape (images, steps, pixels per step).
        labels: The class of each image.
    """

    pixels: np.ndarray
    labels: np.ndarray

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: np.ndarray) -> Trials:
        """Return the images at these indices as trials, with the brightness scaled to [0, 1]."""
        return Trials(self.pixels[rows] / _BRIGHTEST, self.labels[rows])


@dataclass(frozen=True)
class SequentialDigits(Settings):
    """The task of classifying an image of MNIST, or of a set like it, that is shown a few pixels at a step."""

    #: The number of pixels that are shown at each step. It must divide 784, the number of pixels in an image.
    pixels_per_step: Count = 1
    #: A folder that holds MNIST's IDX files. With `null`, the files are downloaded.
    data_dir: str | None = None
    #: The address from which the files are downloaded. The default is torchvision's mirror.
    url: str = mnist_files.URL

    data_keys = ("data_dir", "url")

    def check(self) -> None:
        """Refuse steps that do not divide an image evenly, and make `data_dir` absolute."""
        if _PIXELS % self.pixels_per_step:
            divisors = ", ".join(str(n) for n in range(1, _PIXELS + 1) if _PIXELS % n == 0)
            raise SettingError("pixels_per_step", f"must divide {_PIXELS}. Valid choices: {divisors}.")
        if self.data_dir is not None:  # the job may run, or resume, in another working directory
            object.__setattr__(self, "data_dir", str(Path(self.data_dir).expanduser().absolute()))

    def unused(self) -> dict[str, str]:
        """Return `url` as having no effect if the files come from a folder."""
        return {"url": "task.data_dir is set"} if self.data_dir else {}

    @property
    def steps(self) -> int:
        """The number of steps that it takes to show an image."""
        return _PIXELS // self.pixels_per_step

    @property
    def inputs(self) -> int:
        """One input for each pixel of a step."""
        return self.pixels_per_step

    @property
    def outputs(self) -> int:
        """One class for each digit."""
        return mnist_files.CLASSES

    @property
    def objective(self) -> ObjectiveName:
        """Cross-entropy, as the answer is a class."""
        return "cross_entropy"

    @property
    def chance(self) -> float:
        """The accuracy of guessing a class."""
        return 1 / self.outputs

    def data_digest(self) -> str:
        """Return a digest of the images and their labels, without downloading them."""
        return mnist_files.digest(Path(self.data_dir) if self.data_dir else None)

    def load(self) -> tuple[Images, Images]:
        """Return the training images and the test images, which are downloaded first unless `data_dir` is set."""
        folder = mnist_files.download(self.url) if self.data_dir is None else Path(self.data_dir)
        train, test = (
            Images(pixels.reshape(-1, self.steps, self.inputs), labels)
            for pixels, labels in mnist_files.read_sets(folder)
        )
        return train, test
