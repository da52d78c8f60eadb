"""What the probe reads when the model is shown a blurred picture."""

from dataclasses import dataclass, replace

from PIL import Image, ImageFilter

from diagram_probe.extending import Baseline, Series, States


@dataclass(frozen=True)
class BlurredStates(States):
    radius: float

    def edit(self, image: Image.Image) -> Image.Image:
        return image.filter(ImageFilter.GaussianBlur(self.radius * image.width))


@dataclass
class Blurred(Baseline):
    name = "blurred"

    radius: float = 0.02  # of the picture's width

    def changed(self, series: Series) -> Series:
        return replace(series, states=BlurredStates(self.radius))
