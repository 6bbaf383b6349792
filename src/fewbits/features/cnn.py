"""The output of a layer of a timm model or of a user's own torch module."""

import difflib
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from fewbits.features.images import Images, as_images, check_size, naming_image, open_image
from fewbits.features.pretrained import Embed, FrozenNetwork, cached_commit
from fewbits.frozen import Rows
from fewbits.threads import count_threads, map_in_threads
from fewbits.validation import check_choice, import_extra

_IMAGENET: dict[str, Any] = {
    "input_size": (3, 224, 224),
    "mean": (0.485, 0.456, 0.406),
    "std": (0.229, 0.224, 0.225),
}

# A forward pass hooks the module and sets its mode, so two must not overlap.
_FORWARD_LOCK = threading.Lock()


class _ReachedLayer(Exception):
    """Carries a layer's output out of the forward pass, before any later layer runs or overwrites it."""


def _stop(module: Any, inputs: Any, output: Any) -> None:
    raise _ReachedLayer(output)


@contextmanager
def _evaluating(module: Any) -> Iterator[None]:
    """Switch off dropout and the learning of batch statistics, then leave the module as it was found."""
    modes = [(part, part.training) for part in module.modules()]
    module.eval()
    try:
        yield
    finally:
        for part, training in modes:
            part.training = training


@dataclass(frozen=True, eq=False, kw_only=True)
class FrozenCNN(FrozenNetwork):
    """The frozen form of `fewbits.features.CNN`."""

    layer: str | None
    pool: str | None
    size: tuple[int, int] | None
    mean: tuple[float, ...] | None
    std: tuple[float, ...] | None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.pool is not None:
            check_choice("pool", self.pool, ("avg", "max"))
        if self.size is not None:
            object.__setattr__(self, "size", check_size(self.size))

    def _open(self, module: Any, device: Any) -> tuple[Embed, str | None]:
        import_extra("timm", "vision")
        import torch

        commit = None
        if self.model is not None:
            module, commit = self._create_model(self.model)
            device = device or ("cuda" if torch.cuda.is_available() else "cpu")
        elif not isinstance(module, torch.nn.Module):
            raise ValueError(f"model must be a name, a folder or a torch module, got {type(module)}")
        if device is not None:
            module.to(device)
        names = [name for name, _ in module.named_modules(remove_duplicate=False) if name]
        if self.layer is not None and self.layer not in names:
            close = difflib.get_close_matches(str(self.layer), names, n=5, cutoff=0)
            raise ValueError(
                f"the model has no layer {self.layer!r}; the closest names are {', '.join(close)}"
            )
        return partial(self._embed, module, *self._preprocessing(module)), commit

    def _create_model(self, name: str) -> tuple[Any, str | None]:
        import timm

        if Path(name).is_absolute():
            module, commit = timm.create_model(f"local-dir:{name}", pretrained=True), None
        else:
            address = name.removeprefix("hf-hub:") if "/" in name else _repository(name)
            repository, _, revision = address.partition("@")
            revision = self.revision or revision or "main"
            module = timm.create_model(f"hf-hub:{repository}@{revision}", pretrained=True)
            commit = cached_commit([repository], revision)
        # Transformers resample their position embeddings.
        if self.size and hasattr(module, "set_input_size"):
            module.set_input_size(img_size=self.size)
        return module.eval(), commit

    def _preprocessing(self, module: Any) -> tuple[Callable[[Image.Image], Any], int]:
        """The map from a PIL image to a tensor, and the longest side that it needs."""
        import timm.data
        from torchvision import transforms

        known = getattr(module, "pretrained_cfg", None)
        config = timm.data.resolve_data_config(pretrained_cfg=known) if known else dict(_IMAGENET)
        config.update({name: value for name in ("mean", "std") if (value := getattr(self, name))})
        if known and self.size is None:
            return timm.data.create_transform(**config), max(config["input_size"])
        size = self.size or config["input_size"][1:]
        steps = (
            transforms.Resize(size),
            transforms.ToTensor(),
            transforms.Normalize(config["mean"], config["std"]),
        )
        return transforms.Compose(steps), max(size)

    def _embed(
        self,
        module: Any,
        preprocess: Callable[[Image.Image], Any],
        side: int,
        images: Sequence[Any],
        first: int,
    ) -> Rows:
        import torch

        def prepare(place: int) -> Any:
            with naming_image(first + place):
                return preprocess(open_image(images[place], side).convert("RGB"))

        batch = torch.stack(map_in_threads(prepare, range(len(images)), count_threads(None)))
        like = next(module.parameters(), batch)
        with _FORWARD_LOCK, _evaluating(module), torch.inference_mode():
            output = self._forward(module, batch.to(like.device, like.dtype))
        if not isinstance(output, torch.Tensor):
            raise ValueError(
                f"{self.layer or 'the model'} gives a {type(output).__name__}: name a layer with one output"
            )
        if self.pool and output.ndim > 2:
            channels_last = output.ndim == 3 or getattr(module, "output_fmt", None) == "NHWC"
            places = (output.movedim(-1, 1) if channels_last else output).flatten(2)
            output = places.mean(2) if self.pool == "avg" else places.amax(2)
        return output.reshape(len(images), -1).float().cpu().numpy()

    def _forward(self, module: Any, batch: Any) -> Any:
        if self.layer is not None:
            try:
                with module.get_submodule(self.layer).register_forward_hook(_stop):
                    module(batch)
            except _ReachedLayer as reached:
                return reached.args[0]
            raise ValueError(f"the model never runs its layer {self.layer!r}")
        if not hasattr(module, "forward_head"):
            return module(batch)
        features = module.forward_features(batch)
        return module.forward_head(features, pre_logits=True) if self.pool == "avg" else features

    def _probe_input(self) -> Any:
        row, column, channel = np.ogrid[:96, :96, 1:4]
        return ((row * row + 3 * column * channel + (row ^ column) * channel) % 256).astype(np.uint8)

    def _inputs(self, X: Any) -> Images:
        return as_images(X)


def _repository(name: str) -> str:
    """Where on the Hugging Face Hub timm keeps the weights of one of its own models."""
    import timm

    try:
        config = timm.models.get_pretrained_cfg(name)
    except RuntimeError:  # A known architecture with an unknown tag.
        config = None
    if config is None or not config.hf_hub_id:
        close = difflib.get_close_matches(name, timm.list_pretrained(), n=3, cutoff=0)
        raise ValueError(f"timm has no pretrained model {name!r}; the closest names are {', '.join(close)}")
    return config.hf_hub_id
